package auth

import (
	"encoding/hex"
	"strings"
)

// NewDeviceToken returns a token that proves a browser has signed in before with the password of this hash.
// It is not a session. Nothing is stored, and changing the password invalidates it.
func NewDeviceToken(passwordHash string) string {
	id := hex.EncodeToString(randomBytes(16))
	return id + "." + sign(passwordHash, "device "+id)
}

// IsDeviceToken reports whether [NewDeviceToken] made the token for that hash.
func IsDeviceToken(passwordHash, token string) bool {
	id, signature, _ := strings.Cut(token, ".")
	return SameToken(signature, sign(passwordHash, "device "+id)) && passwordHash != "" // anyone could sign with an empty hash
}
