package db

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// postings is a list of ascending IDs, each stored as the varint of its distance from the one before.
type postings []byte

func postingsOf(ids []uint) (p postings) {
	var last uint
	for _, id := range ids {
		p, last = binary.AppendUvarint(p, uint64(id-last)), id
	}
	return p
}

func (p postings) ids() iter.Seq[uint] {
	return func(yield func(uint) bool) {
		for id, rest := uint(0), p; len(rest) > 0; {
			gap, n := binary.Uvarint(rest)
			if id += uint(gap); n <= 0 || !yield(id) {
				return
			}
			rest = rest[n:]
		}
	}
}

// addTo adds the IDs to a set that has room for them. A search for a common word spends most of its time here.
func (p postings) addTo(set *bitset.BitSet) {
	words := set.Words()
	for i, id := 0, uint(0); i < len(p); i++ {
		gap := uint(p[i] & 0x7f)
		for shift := 7; p[i] >= 0x80; shift += 7 {
			i++
			gap |= uint(p[i]&0x7f) << shift
		}
		id += gap
		words[id/64] |= 1 << (id % 64)
	}
}

// block is a run of terms and their postings. Both are sequences of items that each start with their length.
type block struct{ terms, postings []byte }

// blockSize is the number of terms in a block. A search reads only the blocks whose terms contain its word.
const blockSize = 512

func blocksOf(index map[string][]uint) (blocks []block) {
	for terms := range slices.Chunk(slices.Sorted(maps.Keys(index)), blockSize) {
		var b block
		for _, term := range terms {
			b.terms, b.postings = appendItem(b.terms, []byte(term)), appendItem(b.postings, postingsOf(index[term]))
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func (b block) all() iter.Seq2[string, postings] {
	return func(yield func(string, postings) bool) {
		text := string(b.terms) // one copy for all the terms
		for terms, lists := b.terms, b.postings; len(terms) > 0; {
			var term, list []byte
			term, terms = cutItem(terms)
			list, lists = cutItem(lists)
			if end := len(text) - len(terms); !yield(text[end-len(term):end], list) {
				return
			}
		}
	}
}

func appendItem(to, item []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(item))), item...)
}

func cutItem(from []byte) (item, rest []byte) {
	length, n := binary.Uvarint(from)
	return from[n:][:length], from[n:][length:]
}
