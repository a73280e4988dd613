package files

import (
	"context"

	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table"
)

// Up to parallelDeletes delete files of up to prefetchBytes each are read at once.
const parallelDeletes, prefetchBytes = 16, 1 << 20

// prefetch brings small delete files into the cache together, where each would cost a round trip in its turn.
func (t *Table) prefetch(ctx context.Context, deletes []*table.File, load func(context.Context, *File) (release func(), err error)) error {
	if len(deletes) < 2 || !t.Remote() {
		return nil
	}
	return pipeline.Each(ctx, parallelDeletes, len(deletes), func(ctx context.Context, i int) error {
		if deletes[i].Size > prefetchBytes {
			return nil
		}
		release, err := load(ctx, t.File(deletes[i]))
		if err == nil {
			release()
		}
		return err
	})
}
