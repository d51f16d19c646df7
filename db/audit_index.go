package db

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/bits-and-blooms/bitset"
)

// The audit index is an inverted index: for each field, it maps each value to the rows that have it.
// Audit rows never change, so it is built in the background, a segment at a time, and no commit pays for it.
// A query scans the rows that follow the last segment, so its answer does not depend on how far the index has got.

// AuditSegmentSize is the number of audit rows in a segment. A larger one leaves more rows to scan, and a smaller one repeats more terms.
const AuditSegmentSize = 16384

// The fields of the audit index. The first three are also sorts, and their terms are in lower case where the sort is COLLATE NOCASE.
const (
	fieldActor   = "actor"
	fieldAction  = "action"
	fieldCluster = "cluster"
	fieldOwner   = "owner" // the ID of the row's cluster, or else rolloutOwner and that of its rollout
	fieldWord    = "word"

	rolloutOwner = "rollout "
)

// segment is a run of consecutive audit rows.
type segment struct {
	first, last      uint
	earliest, latest int64
	ids              []byte // the words of a bitset, from the one that holds first
}

// lastIndexed is a subquery for the ID of the last row in the index, or zero.
const lastIndexed = `(SELECT coalesce(max(last_id), 0) FROM audit_segments)`

const segmentColumns = `first_id, last_id, earliest, latest, ids`

func segmentFields(s *segment) []any { return []any{&s.first, &s.last, &s.earliest, &s.latest, &s.ids} }

// addTo adds the segment's rows to a set that has room for them.
func (s segment) addTo(set *bitset.BitSet) {
	words := set.Words()[s.first/64:]
	for i := range len(s.ids) / 8 {
		words[i] |= binary.LittleEndian.Uint64(s.ids[8*i:])
	}
}

// IndexAudit extends the audit index until too few rows are left to fill a segment.
func (d *DB) IndexAudit(ctx context.Context) error { return d.indexAudit(ctx, AuditSegmentSize) }

func (d *DB) indexAudit(ctx context.Context, size int) error {
	for {
		var first, last uint
		found, err := one(ctx, d.Reader, "segment", func(n *int) []any { return []any{n, &first, &last} }, `
			SELECT count(*), coalesce(min(id), 0), coalesce(max(id), 0) FROM (
				SELECT id FROM events WHERE action != '' AND id > `+lastIndexed+` ORDER BY id LIMIT ?)`, size)
		if err != nil || found < size {
			return err
		}
		if err := d.indexSegment(ctx, first, last); err != nil {
			return fmt.Errorf("index the audit rows %d to %d: %w", first, last, err)
		}
	}
}

// indexSegment does its reading and encoding before it takes the writer.
func (d *DB) indexSegment(ctx context.Context, first, last uint) error {
	s, ids := segment{first: first, last: last, earliest: math.MaxInt64, latest: math.MinInt64}, new(bitset.BitSet)
	index := map[string]map[string][]uint{fieldActor: {}, fieldAction: {}, fieldCluster: {}, fieldOwner: {}, fieldWord: {}}
	type row struct {
		id                                  uint
		at                                  int64
		actor, action, cluster, owner, text string
	}
	err := each(ctx, d.throttled(), func(r *row) []any { return []any{&r.id, &r.at, &r.actor, &r.action, &r.cluster, &r.owner, &r.text} }, func(r row) {
		add := func(field, term string) {
			if list := index[field][term]; len(list) == 0 || list[len(list)-1] != r.id {
				index[field][term] = append(list, r.id)
			}
		}
		add(fieldActor, r.actor)
		add(fieldAction, r.action)
		add(fieldCluster, r.cluster)
		add(fieldOwner, r.owner)
		for word := range strings.FieldsFuncSeq(r.text, separatesWords) {
			add(fieldWord, word)
		}
		ids.Set(r.id - first/64*64)
		s.earliest, s.latest = min(s.earliest, r.at), max(s.latest, r.at)
	}, `SELECT id, at, lower(actor), action, lower(cluster_name), iif(cluster_id != '', cluster_id, ? || rollout_id), `+folded(events.text)+`
		FROM events WHERE action != '' AND id BETWEEN ? AND ? ORDER BY id`, rolloutOwner, first, last)
	if err != nil {
		return err
	}
	for _, word := range ids.Words() {
		s.ids = binary.LittleEndian.AppendUint64(s.ids, word)
	}
	blocks := map[string][]block{}
	for field, terms := range index {
		blocks[field] = blocksOf(terms)
	}
	return d.Update(ctx, func(tx Tx) error { return tx.addSegment(ctx, s, blocks) })
}

func (t Tx) addSegment(ctx context.Context, s segment, blocks map[string][]block) error {
	err := t.exec(ctx, `INSERT INTO audit_segments (`+segmentColumns+`) VALUES (?, ?, ?, ?, ?)`, segmentFields(&s)...)
	for field, list := range blocks {
		for i := 0; err == nil && i < len(list); i++ {
			err = t.exec(ctx, `INSERT INTO audit_terms (field, segment, terms, postings) VALUES (?, ?, ?, ?)`, field, s.last, list[i].terms, list[i].postings)
		}
	}
	return err
}
