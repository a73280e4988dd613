package rows

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// None is the number of a row of nulls, for [Store.Gather].
const None = -1

// gatherBytes ends a batch.
const gatherBytes = 8 << 20

// Gather returns a batch of the rows of the given numbers, in that order, or of the first of them if they
// are wide. Where it ends depends on those rows alone. The caller releases it.
func (s *Store) Gather(schema *arrow.Schema, numbers []int64) (arrow.RecordBatch, error) {
	g := NewGatherer(schema, len(numbers))
	if _, err := g.Add(s, numbers); err != nil {
		return nil, err
	}
	return g.Finish(), nil
}

// GatherBytes returns about the memory that [Store.Gather] takes for so many rows: as they are fetched, and decoded.
func (s *Store) GatherBytes(count int64) int64 {
	const overhead = 32 // for each row, in lists of them
	return 2 * min(count*(s.Size()/max(s.rows, 1)+overhead), gatherBytes+s.widest)
}

// Gatherer makes one batch of rows from any stores.
type Gatherer struct {
	*Decoder
	bytes   int
	block   Block
	present []int64
}

// NewGatherer makes room for so many rows.
func NewGatherer(schema *arrow.Schema, rows int) *Gatherer {
	return &Gatherer{Decoder: NewDecoder(schema, rows)}
}

// Add adds the rows of the given numbers until the batch is full, and returns how many it did.
func (g *Gatherer) Add(s *Store, numbers []int64) (added int, err error) {
	for chunk := range slices.Chunk(numbers, s.rowsPerFetch()) {
		if g.bytes >= gatherBytes {
			break
		}
		g.present = slices.DeleteFunc(append(g.present[:0], chunk...), func(number int64) bool { return number == None })
		if err := s.fetch(g.present, &g.block); err != nil {
			return 0, err
		}
		for i, next := 0, 0; i < len(chunk) && g.bytes < gatherBytes; i++ {
			var row []byte
			if chunk[i] != None {
				row, next = g.block.Row(next), next+1
			}
			g.Append(row)
			added, g.bytes = added+1, g.bytes+len(row)
		}
	}
	return added, nil
}

// rowsPerFetch returns how many of the widest rows may be in memory at once, and at least one.
func (s *Store) rowsPerFetch() int { return int(max(gatherBytes/(s.widest+1), 1)) }
