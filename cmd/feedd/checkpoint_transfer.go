package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
	"github.com/feedd/feedd/delivery/journal"
	"github.com/feedd/feedd/internal/text/textfile"
)

const (
	exportVersion  = 1
	maxImportBytes = 1 << 30
)

// exportedCheckpoint is a line that export prints and import reads.
type exportedCheckpoint struct {
	Version int `json:"version"`
	checkpoint.Key
	Cursor change.Cursor   `json:"cursor,omitzero"`
	State  json.RawMessage `json:"state,omitempty"`
}

// exportCheckpoints prints what it can, and then fails if a record could not be read.
func exportCheckpoints(command *cobra.Command, store checkpoint.Store, table string) error {
	records, unreadable := listCheckpoints(command, store, table)
	out := json.NewEncoder(command.OutOrStdout())
	out.SetEscapeHTML(false)
	for _, record := range records {
		if record.Err != nil {
			unreadable = cmp.Or(unreadable, record.Err)
		} else if err := out.Encode(exportedCheckpoint{exportVersion, record.Key, record.Cursor, record.State}); err != nil {
			return err
		}
	}
	return unreadable
}

// importAll writes nothing unless every line can be read and has room.
func (c *checkpointCommand) importAll(command *cobra.Command, store checkpoint.Store, path string) error {
	ctx := command.Context()
	records, err := readExport(command.InOrStdin(), path)
	if err != nil {
		return err
	}
	var unreadable []checkpoint.Key
	for i, record := range records {
		existing, found, err := store.Get(ctx, record.Key)
		reason := change.ReasonOf(err)
		switch {
		case c.replace && (reason == change.Damaged || reason == change.Unsupported):
			unreadable = append(unreadable, record.Key)
		case err != nil:
			return err
		case found && !c.replace:
			return change.Errorf(change.Conflict, "the %s exists, so nothing was imported: add --replace to overwrite it", record.Key)
		}
		records[i].Revision = existing.Revision
	}
	for _, key := range unreadable {
		if err := store.Delete(ctx, key, 0); err != nil {
			return err
		}
	}
	for i, record := range records {
		if _, err := store.Put(ctx, record); err != nil {
			return fmt.Errorf("after %d of %d checkpoints: %w", i, len(records), err)
		}
	}
	return announce(command, nil, fmt.Sprintf("Checkpoints imported: %d.", len(records)))
}

func readExport(stdin io.Reader, path string) (records []checkpoint.Record, err error) {
	var text []byte
	if path == "-" {
		text, err = io.ReadAll(io.LimitReader(stdin, maxImportBytes))
	} else {
		text, err = textfile.Read(path)
	}
	if err != nil {
		return nil, err
	}
	return parseExport(text)
}

func parseExport(text []byte) (records []checkpoint.Record, _ error) {
	seen := map[checkpoint.Key]bool{}
	for number, data := range bytes.Split(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		var line exportedCheckpoint
		err := json.Unmarshal(data, &line)
		switch {
		case line.Version > exportVersion:
			return nil, change.Errorf(change.Unsupported, "line %d has version %d and this feedd reads version %d: upgrade feedd", number+1, line.Version, exportVersion)
		case err != nil || line.Version < 1 || line.Kind == "" || line.Table == "":
			return nil, change.Errorf(change.InvalidArgument, "line %d is not as feedd checkpoint export printed it, so nothing was imported", number+1)
		case seen[line.Key]:
			return nil, change.Errorf(change.InvalidArgument, "line %d repeats the %s: keep one", number+1, line.Key)
		}
		record := checkpoint.Record{Key: line.Key, Cursor: line.Cursor, State: line.State}
		if _, err := readJournal(record); err != nil && journal.IsJournal(record.Key) {
			return nil, change.Errorf(change.InvalidArgument, "line %d is not as feedd checkpoint export printed it, so nothing was imported: %s", number+1, causeOf(err))
		}
		seen[line.Key], records = true, append(records, record)
	}
	if len(records) == 0 {
		return nil, change.Errorf(change.InvalidArgument, "there is no checkpoint in the input: check that feedd checkpoint export was given the server's --data-dir or --nats-url")
	}
	return records, nil
}

// causeOf leaves out the advice for a record that is in a store.
func causeOf(err error) string {
	return strings.TrimSuffix(err.Error(), ": "+checkpoint.ErrUnreadable.Error())
}
