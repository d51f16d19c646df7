package auth

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	sampleDigits = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
	plain        = "hunter2"
	// storedCiphertext is plain, encrypted for "c1" under sampleDigits. Databases hold this form: nonce, text, tag.
	storedCiphertext = "7477656c7665206279746573c2f08d8a012888f91de8befe957212f0e260443cbbe3f7"
)

func readKey(t *testing.T, text string) (*Key, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadKeyFile(path)
}

func createKey(t *testing.T) (key *Key, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "key")
	if err := CreateKeyFile(path); err != nil {
		t.Fatal(err)
	}
	key, err := ReadKeyFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return key, path
}

func wantOpens(t *testing.T, key *Key, encrypted []byte) {
	t.Helper()
	if got, err := key.Decrypt(encrypted, "c1"); string(got) != plain || err != nil {
		t.Errorf("it opens as %q, %v", got, err)
	}
}

func TestACiphertextHidesItsSecretAndNeverRepeats(t *testing.T) {
	key, _ := createKey(t)
	encrypted := key.Encrypt([]byte(plain), "c1")
	if bytes.Contains(encrypted, []byte(plain)) || bytes.Equal(encrypted, key.Encrypt([]byte(plain), "c1")) {
		t.Errorf("the seal is %q", encrypted)
	}
	wantOpens(t, key, encrypted)
}

func TestACiphertextDecryptsOnlyWholeWithItsKeyForItsOwner(t *testing.T) {
	key, _ := createKey(t)
	otherKey, _ := createKey(t)
	encrypted := key.Encrypt([]byte(plain), "c1")
	altered := bytes.Clone(encrypted)
	altered[len(altered)/2] ^= 1

	for name, c := range map[string]struct {
		key       *Key
		encrypted []byte
		owner     string
	}{
		"another owner": {key, encrypted, "c2"},
		"another key":   {otherKey, encrypted, "c1"},
		"altered":       {key, altered, "c1"},
		"cut short":     {key, encrypted[:5], "c1"},
		"empty":         {key, nil, "c1"},
	} {
		if got, err := c.key.Decrypt(c.encrypted, c.owner); err == nil {
			t.Errorf("%s: it opens as %q", name, got)
		}
	}
}

func TestANewKeyFileIsPrivate(t *testing.T) {
	_, path := createKey(t)
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestAKeyFileIsNeverReplaced(t *testing.T) {
	key, path := createKey(t)
	if err := CreateKeyFile(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again gives %v", err)
	}
	again, err := ReadKeyFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantOpens(t, again, key.Encrypt([]byte(plain), "c1"))
}

func TestAStoredCiphertextDecryptsHoweverTheKeyFileWasSaved(t *testing.T) {
	encrypted, err := hex.DecodeString(storedCiphertext)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"without a line break":   sampleDigits,
		"with CRLF":              sampleDigits + "\r\n",
		"with a byte order mark": "\ufeff" + sampleDigits + "\n",
		"with stray space":       "\n \t" + sampleDigits + " \n\n",
		"in UTF-16":              "\xff\xfe" + strings.Join(strings.Split(sampleDigits, ""), "\x00") + "\x00",
		"in capitals":            strings.ToUpper(sampleDigits),
	} {
		t.Run(name, func(t *testing.T) {
			key, err := readKey(t, text)
			if err != nil {
				t.Fatal(err)
			}
			wantOpens(t, key, encrypted)
		})
	}
}

func TestAFileThatIsNoKeyIsRefusedAndNotQuoted(t *testing.T) {
	for name, text := range map[string]string{
		"empty":        "",
		"128 bits":     sampleDigits[:32],
		"too long":     sampleDigits + "00",
		"a passphrase": plain,
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := readKey(t, text); err == nil || !strings.HasSuffix(err.Error(), "key is not a key: it must hold 64 hexadecimal digits as UTF-8 text") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAMissingKeyFileIsToldApartFromABadOne(t *testing.T) {
	if _, err := ReadKeyFile(filepath.Join(t.TempDir(), "key")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
