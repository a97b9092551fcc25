// Package password makes and reads SCRAM-SHA-256 verifiers in the form that
// PostgreSQL stores. It knows nothing of users or of the exchange at login,
// and its errors never quote a password.
package password

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"

	"tocsin/storage/sqlerr"
)

// The strength of a new verifier, which is PostgreSQL's.
const (
	iterations = 4096
	saltBytes  = 16
)

const prefix = "SCRAM-SHA-256$"

var (
	verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$(\d{1,7}):([^$]+)\$([^:]+):(.+)$`)
	md5Form      = regexp.MustCompile(`^md5[0-9a-f]{32}$`)
)

// Verifier returns what to store for a password. One that a client has hashed
// already, as psql's \password does, is stored as it is.
func Verifier(password string) (string, error) {
	if _, ok := Parse(password); ok {
		return password, nil
	}
	if md5Form.MatchString(password) || strings.HasPrefix(password, prefix) {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "the password is hashed in a form that cannot be used").
			WithHint("Give the password itself, or a whole SCRAM-SHA-256 verifier.")
	}
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	c, err := derive(password, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	if err != nil {
		return "", err
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", prefix, iterations, encode(salt), encode(c.StoredKey), encode(c.ServerKey)), nil
}

// derive uses a password that SASLprep refuses as it is, like PostgreSQL and
// its clients.
func derive(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(factors)
}

// Parse reads a verifier, and reports whether it is one.
func Parse(verifier string) (c scram.StoredCredentials, ok bool) {
	m := verifierForm.FindStringSubmatch(verifier)
	if m == nil {
		return c, false
	}
	var parts [3][]byte
	for i := range parts {
		var err error
		if parts[i], err = base64.StdEncoding.DecodeString(m[2+i]); err != nil {
			return c, false
		}
	}
	c.Iters, _ = strconv.Atoi(m[1])
	c.Salt, c.StoredKey, c.ServerKey = string(parts[0]), parts[1], parts[2]
	return c, c.Iters > 0 && len(c.StoredKey) == sha256.Size && len(c.ServerKey) == sha256.Size
}

// Matches reports whether the verifier is, or was made from, the password.
func Matches(verifier, password string) bool {
	stored, ok := Parse(verifier)
	return ok && (verifier == password || Proves(stored, password))
}

// Proves reports whether the credentials were made from the password, as a login must.
func Proves(stored scram.StoredCredentials, password string) bool {
	given, err := derive(password, stored.KeyFactors)
	return err == nil && hmac.Equal(given.StoredKey, stored.StoredKey)
}

// Decoy returns credentials that no password matches, for a login as a user
// who has none. The salt depends only on the arguments, so that asking twice
// does not tell such a user from a real one.
func Decoy(secret, user string) scram.StoredCredentials {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(user))
	key := make([]byte, sha256.Size)
	rand.Read(key)
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(mac.Sum(nil)[:saltBytes]), Iters: iterations},
		StoredKey:  key,
		ServerKey:  key,
	}
}
