package auth

import (
	"encoding/hex"
	"strings"
)

// NewDeviceToken returns a token by which a browser shows that it has signed in with the password of that hash.
// It signs nobody in. Nothing is stored, and a new password voids it.
func NewDeviceToken(passwordHash string) string {
	id := hex.EncodeToString(randomBytes(16))
	return id + "." + sign(passwordHash, "device "+id)
}

// IsDeviceToken reports whether [NewDeviceToken] made the token for that hash.
func IsDeviceToken(passwordHash, token string) bool {
	id, signature, _ := strings.Cut(token, ".")
	return SameToken(signature, sign(passwordHash, "device "+id)) && passwordHash != "" // anyone could sign with no hash
}
