package grpc

import (
	"bytes"
	"cmp"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/encoding/jsonl"
)

const csvType, parquetType = "text/csv", "application/vnd.apache.parquet"

// files makes each batch a whole file, and writes the other events as JSON.
type files struct {
	format      encoding.Format
	contentType string
	control     jsonl.Encoder
}

func (f *files) ContentType(e change.Event) string {
	if e.IsRows() {
		return f.contentType
	}
	return jsonl.ObjectType
}

func (f *files) Append(dst []byte, e change.Event) ([]byte, error) {
	if !e.IsRows() {
		return f.control.Append(dst, e)
	}
	out := bytes.NewBuffer(dst)
	writer, err := encoding.NewWriter(f.format, out, encoding.Options{})
	if err != nil {
		return dst, err
	}
	err = cmp.Or(writer.Write(e), writer.Close())
	return out.Bytes(), err
}
