// Package codec is the stored form of checkpoints, which every store shares.
//
// A record is one line, "feedd-checkpoint VERSION CRC32C", and then the JSON
// that the checksum covers. Later versions keep that first line's first two
// words, so that this one can refuse them by name.
package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

const (
	magic   = "feedd-checkpoint"
	version = 1
	// MaxBytes keeps a record within a NATS server's default max_payload.
	MaxBytes = 1000 << 10
)

type body struct {
	checkpoint.Key
	Revision uint64          `json:"revision,omitempty"`
	Updated  time.Time       `json:"updated"`
	Cursor   string          `json:"cursor,omitempty"`
	State    json.RawMessage `json:"state,omitempty"`
	// File is the identity of the file that the record was put in, if any.
	File string `json:"file,omitempty"`
}

// Marshal returns the record's stored form. File is the identity of its file, or "".
func Marshal(record checkpoint.Record, file string) ([]byte, error) {
	if record.Kind == "" || record.Table == "" {
		return nil, change.Errorf(change.InvalidArgument, "a checkpoint needs a kind and a table")
	}
	if strings.ToValidUTF8(record.Kind+"."+record.Table+"."+record.Name, "") != record.Kind+"."+record.Table+"."+record.Name {
		return nil, change.Errorf(change.InvalidArgument, "the %s has a name that is not UTF-8", record.Key)
	}
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body{record.Key, record.Revision, record.Updated.UTC(), record.Cursor.String(), record.State, file}); err != nil {
		return nil, change.Errorf(change.InvalidArgument, "the state of the %s is not JSON: %w", record.Key, err)
	}
	data := append([]byte(firstLine(content.Bytes())+"\n"), content.Bytes()...)
	if len(data) > MaxBytes {
		return nil, change.Errorf(change.Unsupported, "the %s would take %d bytes, and the limit is %d", record.Key, len(data), MaxBytes)
	}
	return data, nil
}

func firstLine(content []byte) string {
	return fmt.Sprintf("%s %d %08x", magic, version, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}

// Unmarshal reads the record stored under name. Errors call it by key, and say that it is in place.
// File is the identity of the file that it was found in, or "".
func Unmarshal(data []byte, name string, key checkpoint.Key, place, file string) (checkpoint.Record, error) {
	line, content, _ := bytes.Cut(data, []byte("\n"))
	if words := strings.Fields(string(line)); len(words) >= 2 && words[0] == magic {
		if found, err := strconv.Atoi(words[1]); err == nil && found > version {
			return checkpoint.Record{}, change.Errorf(change.Unsupported,
				"the %s in %s has version %d and this feedd reads version %d: upgrade feedd", key, place, found, version)
		}
	}
	var stored body
	if string(line) != firstLine(content) || json.Unmarshal(content, &stored) != nil {
		return checkpoint.Record{}, damaged(key, place, "its checksum does not match")
	}
	if Name(stored.Key) != name {
		return checkpoint.Record{}, damaged(key, place, "it holds the "+stored.String())
	}
	record := checkpoint.Record{Key: stored.Key, State: stored.State, Revision: stored.Revision, Updated: stored.Updated, Copied: stored.File != "" && stored.File != file}
	if err := record.Cursor.UnmarshalText([]byte(stored.Cursor)); err != nil {
		return checkpoint.Record{}, change.Errorf(change.Unsupported, "the %s in %s: %w", key, place, err)
	}
	return record, nil
}

// damaged is the error for a record that is not what was written.
func damaged(key checkpoint.Key, place, why string) error {
	return change.Errorf(change.Damaged, "the %s in %s is damaged (%s): %w", key, place, why, checkpoint.ErrUnreadable)
}

// Conflict is the error for a stale revision.
func Conflict(key checkpoint.Key) error {
	return change.Errorf(change.Conflict, "the %s was changed by another writer: read it again", key)
}
