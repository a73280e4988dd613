package retag

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
)

const maxMetadataBytes = 256 << 20

// Successor returns the text of the version that follows current, or nil if the request changes nothing.
func (r Request) Successor(ctx context.Context, current *table.Table) ([]byte, error) {
	changes, err := r.Plan(current)
	if err != nil || changes.None() {
		return nil, err
	}
	stored, err := current.Store().ReadAll(ctx, current.MetadataLocation(), maxMetadataBytes)
	if err != nil {
		return nil, err
	}
	// Readers refuse a version that is older than its own logs.
	now := max(time.Now().UnixMilli(), current.UpdatedAt().UnixMilli()+1)
	edited, err := edit(stored, current, changes, now)
	if err != nil {
		return nil, change.Errorf(change.Damaged, "table %q: %q cannot be given a tag: %w", r.Name, current.MetadataLocation(), err)
	}
	return edited, nil
}

// Commit writes current's successor beside it and calls swap to make it current, if there is anything to change.
func (r Request) Commit(ctx context.Context, current *table.Table, swap func(location string) error) error {
	text, err := r.Successor(ctx, current)
	if text == nil {
		return err
	}
	location := nextLocation(current.MetadataLocation())
	if err := current.Store().Create(ctx, location, bytes.NewReader(text), false); err != nil {
		return err
	}
	err = swap(location)
	if errors.Is(err, ErrLostRace) || change.ReasonOf(err) == change.Denied {
		// After any other error the swap may have happened, and the file must stay.
		_ = current.Store().Delete(ctx, location)
	}
	return err
}

// nextLocation names a metadata file as catalogs do: a rising number and a random part.
func nextLocation(current string) string {
	slash := strings.LastIndexByte(current, '/') + 1
	digits, _, _ := strings.Cut(current[slash:], "-")
	version, err := strconv.ParseUint(digits, 10, 31)
	if err == nil {
		version++
	} else {
		version = 0
	}
	return fmt.Sprintf("%s%05d-%s.metadata.json", current[:slash], version, uuid.New())
}

func edit(stored []byte, current *table.Table, changes Changes, now int64) ([]byte, error) {
	plain, err := table.MetadataText(stored)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(plain, &fields); err != nil {
		return nil, err
	}
	var oldRefs map[string]json.RawMessage
	var oldLog []json.RawMessage
	if err := errors.Join(decodeField(fields["refs"], &oldRefs), decodeField(fields["metadata-log"], &oldLog)); err != nil {
		return nil, err
	}
	refs := map[string]any{}
	if main, ok := current.Refs()[table.MainBranch]; ok {
		// Old metadata has no refs, and its main branch is implied only while that is so.
		refs[table.MainBranch] = Ref{Snapshot: main.SnapshotID, Type: "branch"}
	}
	edited := map[string]any{}
	copyRaw(refs, oldRefs)
	copyRaw(edited, fields)
	for _, name := range changes.Remove {
		delete(refs, name)
	}
	for _, ref := range changes.Set {
		refs[ref.Name] = ref
	}
	// The log is not trimmed: the table's own writer does that, and may delete the files that drop out.
	entry, err := json.Marshal(map[string]any{"timestamp-ms": current.UpdatedAt().UnixMilli(), "metadata-file": current.MetadataLocation()})
	if err != nil {
		return nil, err
	}
	edited["refs"], edited["metadata-log"], edited["last-updated-ms"] = refs, append(oldLog, entry), now

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(edited)
	return text.Bytes(), err
}

func decodeField(text json.RawMessage, into any) error {
	if text == nil {
		return nil
	}
	return json.Unmarshal(text, into)
}

func copyRaw(into map[string]any, from map[string]json.RawMessage) {
	for key, text := range from {
		into[key] = text
	}
}
