package catalog

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// TokenPrefix starts the secret of every token.
const TokenPrefix = "tocsin_"

// Token lets a program log in as a user over HTTP.
type Token struct {
	Name string `json:"name"`
	// Hash is all that is kept of the secret, which is too random to need a salt.
	Hash    string    `json:"hash"`
	Created time.Time `json:"created"`
}

// NewToken returns a token and its secret.
func NewToken(name string, now time.Time) (Token, string) {
	secret := TokenPrefix + rand.Text()
	return Token{Name: name, Hash: hashToken(secret), Created: now}, secret
}

func hashToken(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// TokenOwner returns the user who has the named token, or nil.
func (c *Catalog) TokenOwner(name string) *User {
	return c.userWith(func(t *Token) bool { return t.Name == name })
}

// UserOfSecret returns the user who has a token with that secret, or nil.
func (c *Catalog) UserOfSecret(secret string) *User {
	hash := hashToken(secret)
	return c.userWith(func(t *Token) bool { return t.Hash == hash })
}

func (c *Catalog) userWith(wanted func(*Token) bool) *User {
	for _, u := range c.Users {
		for i := range u.Tokens {
			if wanted(&u.Tokens[i]) {
				return u
			}
		}
	}
	return nil
}
