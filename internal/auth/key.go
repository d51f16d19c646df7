package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"slipway/internal/input"
)

const keySize = 32

// Key encrypts credentials with AES-256-GCM.
type Key struct {
	aead cipher.AEAD
}

// CreateKeyFile writes a new key that only its owner can read. It never replaces a file.
func CreateKeyFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, hex.EncodeToString(randomBytes(keySize)))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	// Sync the directory too, so that the key is durable before anything is encrypted with it.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReadKeyFile reads a key of 64 hexadecimal digits.
func ReadKeyFile(path string) (*Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	secret, err := hex.DecodeString(strings.TrimSpace(string(input.Text(text))))
	if err != nil || len(secret) != keySize {
		return nil, fmt.Errorf("%s is not a key: it must hold %d hexadecimal digits as UTF-8 text", path, 2*keySize)
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Key{aead: aead}, nil
}

// Same reports whether the two keys are equal.
func (k *Key) Same(other *Key) bool {
	_, err := other.Decrypt(k.Encrypt(nil, ""), "")
	return err == nil
}

// Encrypt encrypts a secret and binds it to its owner, so that it cannot be decrypted if moved to another row.
func (k *Key) Encrypt(secret []byte, owner string) []byte {
	return k.aead.Seal(nil, nil, secret, []byte(owner)) //nolint:gosec // this AEAD draws a random nonce itself
}

// Decrypt reverses Encrypt.
func (k *Key) Decrypt(ciphertext []byte, owner string) ([]byte, error) {
	return k.aead.Open(nil, nil, ciphertext, []byte(owner))
}
