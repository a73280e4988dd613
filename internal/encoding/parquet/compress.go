package parquet

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var encoders sync.Pool

// compress overwrites dst. It writes a stream, since EncodeAll would give the encoder a channel,
// and one that is made in a testing/synctest bubble ends the process when the pool hands it to another.
func compress(dst, page []byte) (_ []byte, err error) {
	encoder, pooled := encoders.Get().(*zstd.Encoder)
	if !pooled {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
		if err != nil {
			return nil, err
		}
	}
	defer encoders.Put(encoder)
	packed := bytes.NewBuffer(dst[:0])
	encoder.ResetContentSize(packed, int64(len(page)))
	if _, err := encoder.Write(page); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return packed.Bytes(), err
}
