package db

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bits-and-blooms/bitset"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

// auditSearch narrows the indexed audit rows to exactly those that auditFilter and the reader's limit would pass.
// After an error, each step does nothing.
type auditSearch struct {
	r    Reader
	ids  *bitset.BitSet // the rows that match so far
	last uint           // the last indexed row; zero if there is none
	err  error
}

// searchAudit takes a query that auditFilter has accepted.
func (r Reader) searchAudit(ctx context.Context, q fleet.Query) (*auditSearch, error) {
	s := &auditSearch{r: r, ids: new(bitset.BitSet)}
	if q.ClusterID != "" { // SQLite's own index leads straight to one cluster's rows
		return s, nil
	}
	selection, restricts, err := r.selectionOf(ctx, q.Selector)
	if err != nil {
		return nil, err
	}
	s.begin(ctx, q.Audit.Since, q.Audit.Until)
	if restricts {
		s.ownedBy(ctx, "selector "+selection.rule, selected, selection.args()...)
	}
	if r.limit != nil {
		s.ownedBy(ctx, fmt.Sprintf("role %q", r.limit.visible), `(SELECT id FROM visible UNION ALL SELECT ? || id FROM rollouts)`, rolloutOwner)
	}
	if kind := input.Keyword(q.Kind); kind != "" {
		s.keep(ctx, fieldAction, "", func(action string) bool { return strings.HasPrefix(action, kind+".") })
	}
	if actions := q.Audit.Actions(); len(actions) > 0 {
		s.keep(ctx, fieldAction, "", func(action string) bool { return slices.Contains(actions, action) })
	}
	s.named(ctx, fieldActor, Fold(q.Audit.Actor))
	s.named(ctx, fieldCluster, Fold(q.Audit.ClusterName))
	// A word has no separator in it, so a text contains it only if one of the text's own words does.
	for _, word := range SearchWords(q.Search) {
		s.keep(ctx, fieldWord, word, wordTest(word))
	}
	return s, s.err
}

// index returns the reader of the index itself, which no role limits.
func (s *auditSearch) index() Reader {
	r := s.r.unlimited()
	r.isThrottled = s.r.isThrottled
	return r
}

// begin starts with the rows of a period. The clock may have been set back, so each segment is judged by its own times.
func (s *auditSearch) begin(ctx context.Context, since, until time.Time) {
	from, to := int64(math.MinInt64), int64(math.MaxInt64)
	if !since.IsZero() {
		from = since.UnixMilli()
	}
	if !until.IsZero() {
		to = until.UnixMilli()
	}
	var segments []segment
	if segments, s.err = all(unwatched(ctx), s.index(), segmentFields, `SELECT `+segmentColumns+` FROM audit_segments ORDER BY last_id`); len(segments) > 0 {
		s.last = segments[len(segments)-1].last
	}
	s.ids = bitset.New(s.last + 1)
	for _, segment := range segments {
		switch {
		case s.err != nil || segment.latest < from || to <= segment.earliest:
		case from <= segment.earliest && segment.latest < to:
			segment.addTo(s.ids)
		default:
			var ids []uint
			ids, s.err = one(unwatched(ctx), s.index(), "row", fromJSON[[]uint],
				`SELECT json_group_array(id) FROM events WHERE action != '' AND id BETWEEN ? AND ? AND at >= ? AND at < ?`, segment.first, segment.last, from, to)
			for _, id := range ids {
				s.ids.Set(id)
			}
		}
	}
}

// ownedBy keeps the rows whose owner a subquery selects. Only a change of labels changes who owns indexed rows, so they are cached under a name.
func (s *auditSearch) ownedBy(ctx context.Context, name, subquery string, args ...any) {
	if s.err != nil || s.ids.None() {
		return
	}
	// A Watch learns of a change from this query alone.
	revision, err := one(ctx, s.index(), "revision", itself[int64], `SELECT revision FROM labels_revision`)
	if s.err = err; err != nil {
		return
	}
	cached, key := &cmp.Or(s.r.caches, new(caches)).auditRows, fmt.Sprintln(revision, s.last, name)
	rows := cached.get(key)
	if rows == nil {
		whole := &auditSearch{r: s.r, last: s.last, ids: bitset.New(s.last + 1).SetAll()}
		var owners map[string]bool
		owners, whole.err = idSet(unwatched(ctx), whole.r, `SELECT id FROM `+subquery, args...)
		whole.keep(ctx, fieldOwner, "", func(owner string) bool { return owners[owner] })
		if rows, s.err = whole.ids, whole.err; s.err != nil {
			return
		}
		cached.put(key, rows, rows.BinaryStorageSize())
	}
	s.ids.InPlaceIntersection(rows)
}

// named keeps the rows with a folded name, if one is given.
func (s *auditSearch) named(ctx context.Context, field, name string) {
	if name != "" {
		s.keep(ctx, field, "", func(term string) bool { return Fold(term) == name })
	}
}

// keep keeps the rows that have a term that passes a test. Each such term must contain part.
func (s *auditSearch) keep(ctx context.Context, field, part string, test func(term string) bool) {
	found := bitset.New(s.last + 1)
	s.scan(ctx, field, part, ascending, func(term string, list postings) {
		if test(term) {
			list.addTo(found)
		}
	})
	s.ids.InPlaceIntersection(found)
}

// scan visits the terms of a field, in the blocks that contain part, and in the segments that may still hold a match.
func (s *auditSearch) scan(ctx context.Context, field, part string, d direction, visit func(string, postings)) {
	first, some := s.ids.NextSet(0)
	if s.err != nil || !some {
		return
	}
	last, _ := s.ids.PreviousSet(s.last)
	s.err = each(unwatched(ctx), s.index(), func(b *block) []any { return []any{&b.terms, &b.postings} }, func(b block) {
		for term, list := range b.all() {
			visit(term, list)
		}
	}, `SELECT terms, postings FROM audit_terms
		WHERE field = ? AND segment BETWEEN ? AND (SELECT min(last_id) FROM audit_segments WHERE last_id >= ?) AND (? OR instr(terms, ?))
		ORDER BY segment `+d.keyword, field, first, last, part == "", []byte(part))
}

// addIndexedActions adds the actions of the indexed rows that the reader can see to a set.
func (r Reader) addIndexedActions(ctx context.Context, actions map[string]bool) error {
	if r.limit == nil {
		return each(unwatched(ctx), r, itself[[]byte], func(terms []byte) {
			for len(terms) > 0 {
				var action []byte
				action, terms = cutItem(terms)
				actions[string(action)] = true
			}
		}, `SELECT DISTINCT terms FROM audit_terms WHERE field = ?`, fieldAction)
	}
	s, err := r.searchAudit(ctx, fleet.Query{})
	if err != nil {
		return err
	}
	s.scan(ctx, fieldAction, "", ascending, func(action string, list postings) {
		for id := range list.ids() {
			if s.ids.Test(id) {
				actions[action] = true
				return
			}
		}
	})
	return s.err
}

// first returns the IDs of the rows that a page could take from the index.
func (s *auditSearch) first(ctx context.Context, p paging) ([]uint, error) {
	var after *position
	if p.after != nil {
		id, err := strconv.ParseUint(p.after.ID, 10, 63)
		if err != nil {
			return nil, fleet.ErrCursor
		}
		if after = (&position{p.after.Key, uint(id)}); p.sort != fieldAction {
			after.term = lowerASCII(after.term)
		}
	}
	if p.sort == "time" {
		return s.firstByID(p, after), nil
	}

	compare := func(a, b position) int {
		return p.sign * cmp.Or(strings.Compare(a.term, b.term), cmp.Compare(a.id, b.id))
	}
	var best []position
	tooLate := func(at position) bool { return len(best) > p.limit && compare(at, best[p.limit]) > 0 }
	s.scan(ctx, p.sort, "", p.direction, func(term string, list postings) {
		if len(best) > p.limit && tooLate(position{term, best[p.limit].id}) || after != nil && compare(position{term, after.id}, *after) < 0 {
			return
		}
		for id := range list.ids() {
			if at := (position{term, id}); s.ids.Test(id) && !tooLate(at) && (after == nil || compare(at, *after) > 0) {
				i, _ := slices.BinarySearchFunc(best, at, compare)
				best = slices.Insert(best[:min(len(best), p.limit)], i, at)
			}
		}
	})
	ids := make([]uint, len(best))
	for i, at := range best {
		ids[i] = at.id
	}
	return ids, s.err
}

func (s *auditSearch) firstByID(p paging, after *position) (ids []uint) {
	next, id := func(id uint) (uint, bool) { return s.ids.NextSet(id + 1) }, uint(0)
	if p.direction == descending {
		next, id = func(id uint) (uint, bool) { return s.ids.PreviousSet(min(id-1, s.last)) }, s.last+1
	}
	if after != nil {
		id = max(after.id, 1)
	}
	for id, found := next(id); found && len(ids) <= p.limit; id, found = next(id) {
		ids = append(ids, id)
	}
	return ids
}

// position is a row's place in a sort.
type position struct {
	term string
	id   uint
}

// lowerASCII is SQLite's lower function.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, text)
}
