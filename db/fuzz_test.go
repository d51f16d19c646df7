package db

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// withClusters returns a database that is made once for all the inputs of a target.
func withClusters(f *testing.F, path string) *DB {
	d := testkit.Must(Open(f.Context(), path))
	f.Cleanup(func() { testkit.Check(d.Close()) })
	for _, name := range []string{"prod", "Prod-2", "straße", "a%b", "é"} {
		testkit.Check(d.Update(f.Context(), func(tx Tx) error { return tx.AddCluster(f.Context(), imported(name)) }))
	}
	return d
}

func FuzzAnyQueryIsRefusedOrPagesToItsEnd(f *testing.F) {
	d := withClusters(f, filepath.Join(f.TempDir(), "slipway.db"))
	f.Add("", "", "", "", 2)
	f.Add("PROD", "-version", "stable", "", 1)
	f.Add("%' OR 1 --\x00", "name; DROP TABLE clusters", "\xff", "e30", -1)
	f.Add("", "name", "", cursor{"clusters name", "p", "\x00"}.String(), 1)
	f.Fuzz(func(t *testing.T, search, sort, state, from string, limit int) {
		q, seen := fleet.Query{Search: search, Sort: sort, State: state, Cursor: from, Limit: limit}, map[string]bool{}
		for {
			page, err := d.Clusters(t.Context(), q)
			if err != nil {
				if len(seen) > 0 || fault.CodeOf(err) != fault.Invalid || !testkit.IsOneLine(err.Error()) {
					t.Errorf("after %d rows: %s, %q", len(seen), fault.CodeOf(err), err)
				}
				return
			}
			for _, c := range page.Items {
				if seen[c.ID] {
					t.Fatalf("%s comes twice", c.Name)
				}
				seen[c.ID] = true
			}
			if q.Cursor = page.Next; q.Cursor == "" {
				if from == "" {
					expect(t, "rows", len(seen), page.Total)
				}
				return
			}
		}
	})
}

// A backup is a SQLite file, so its header is SQLite's first 100 bytes.
func FuzzADamagedBackupIsRefusedOrOpensWhole(f *testing.F) {
	dir := f.TempDir()
	withClusters(f, filepath.Join(dir, "slipway.db"))
	testkit.Must(Backup(f.Context(), filepath.Join(dir, "slipway.db"), filepath.Join(dir, "backup")))
	sound := testkit.Must(os.ReadFile(filepath.Join(dir, "backup")))
	f.Add(uint8(0), []byte{}, uint32(0))
	f.Add(uint8(0), []byte("PK"), uint32(0))
	f.Add(uint8(16), []byte{2, 0}, uint32(0))  // the size of a page
	f.Add(uint8(18), []byte{9}, uint32(0))     // the version that may write
	f.Add(uint8(47), []byte{9}, uint32(0))     // the format of the schema
	f.Add(uint8(59), []byte{2}, uint32(0))     // the encoding
	f.Add(uint8(0), []byte{}, uint32(4096*10)) // cut short
	f.Fuzz(func(t *testing.T, at uint8, damage []byte, cut uint32) {
		text, dir := slices.Clone(sound), t.TempDir()
		copy(text[at%100:100], damage)
		text = text[:len(text)-int(cut)%len(text)]
		check(t, os.WriteFile(filepath.Join(dir, "backup"), text, 0o600))
		d, err := OpenCopy(t.Context(), filepath.Join(dir, "backup"), filepath.Join(dir, "slipway.db"))
		if err != nil {
			if !testkit.IsOneLine(err.Error()) || slices.Equal(text, sound) {
				t.Errorf("it is refused with %q", err)
			}
			return
		}
		defer d.Close()
		page, err := d.Clusters(t.Context(), fleet.Query{})
		expect(t, "clusters", fmt.Sprint(len(page.Items), err), "5 <nil>")
	})
}
