package catalog

// AdminName is the admin whose password the server is started with.
const AdminName = "tocsin"

// Includes reports whether a user in the role r may do all that one in the other may.
func (r Role) Includes(other Role) bool {
	return r == other || r == AdminRole || other == ReaderRole || other == ""
}

// Passwords counts the users who have one. If any has, every connection needs one.
func (c *Catalog) Passwords() (n int) {
	for _, u := range c.Users {
		if u.Verifier != "" {
			n++
		}
	}
	return n
}
