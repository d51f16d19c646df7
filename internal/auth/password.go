// Package auth holds Slipway's cryptography: password hashes, random tokens,
// the encryption of stored credentials, and sign-in through OpenID Connect.
package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// cost is the work that a hash takes. It is stored with each hash, so it can be raised later.
type cost struct {
	memoryKiB, passes uint32
	threads           uint8
}

// defaultCost is the second option that RFC 9106 recommends.
var defaultCost = cost{memoryKiB: 64 * 1024, passes: 3, threads: 4}

const (
	hashPrefix = "$argon2id$v=19$"
	costFormat = "m=%d,t=%d,p=%d"
)

// hashing bounds the memory that a burst of sign-ins can take.
var hashing = make(chan struct{}, 2)

func (c cost) derive(password string, salt []byte) string {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// Keyboards differ in how they compose an accented letter.
	key := argon2.IDKey(norm.NFC.Bytes([]byte(password)), salt, c.passes, c.memoryKiB, c.threads, 32)
	return hashPrefix + fmt.Sprintf(costFormat, c.memoryKiB, c.passes, c.threads) +
		"$" + base64.RawStdEncoding.EncodeToString(salt) + "$" + base64.RawStdEncoding.EncodeToString(key)
}

// HashPassword returns a salted argon2id hash in the PHC string format.
func HashPassword(password string) string {
	return defaultCost.derive(password, randomBytes(16))
}

// CheckPassword reports whether the password matches the hash. Without a hash, as for an
// unknown user, it does the same work, so that timing does not reveal which names exist.
func CheckPassword(hash, password string) bool {
	c, salt, ok := parseHash(hash)
	if !ok {
		HashPassword(password)
		return false
	}
	return subtle.ConstantTimeCompare([]byte(c.derive(password, salt)), []byte(hash)) == 1
}

func parseHash(hash string) (c cost, salt []byte, ok bool) {
	parts := strings.Split(strings.TrimPrefix(hash, hashPrefix), "$")
	if len(parts) != 3 {
		return c, nil, false
	}
	if _, err := fmt.Sscanf(parts[0], costFormat, &c.memoryKiB, &c.passes, &c.threads); err != nil {
		return c, nil, false
	}
	salt, err := base64.RawStdEncoding.DecodeString(parts[1])
	return c, salt, err == nil && c.passes > 0 && c.threads > 0
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
