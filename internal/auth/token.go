package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// NewToken returns 256 random bits as text.
func NewToken() string {
	return hex.EncodeToString(randomBytes(32))
}

// HashToken returns the form in which a token is stored. A token cannot be guessed, so a fast hash is enough.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// FormToken returns the anti-forgery token of a session. It can be put in a page without giving the session away.
func FormToken(session string) string { return sign(session, "form") }

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// SameToken compares two tokens in constant time.
func SameToken(a, b string) bool {
	return hmac.Equal([]byte(a), []byte(b))
}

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
