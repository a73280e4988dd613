// Package files delivers a feed as numbered files, each change in exactly one.
//
// A file is written on local disk first. Its digest and last cursor go into the
// journal as a candidate for the next number, and only then is it created in
// the folder, atomically and never over another. After any doubt, whichever
// candidate the folder holds says where the sink is. So even an upload that
// arrives late, from a process that was thought dead, repeats and skips nothing.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery"
	"github.com/feedd/feedd/internal/encoding"
	"github.com/feedd/feedd/internal/storage"
)

const (
	namePrefix = "changes-"
	// mostCandidates bounds the checkpoint of a process that dies at every upload.
	mostCandidates = 32
)

// state is the sink's own part of its journal, whose Sequence counts the files before its position.
type state struct {
	Candidates []candidate `json:"candidates,omitempty"`
}

// candidate is a file that someone may have tried to create under the next number.
type candidate struct {
	Path   string        `json:"path"`
	Digest string        `json:"sha256"`
	End    change.Cursor `json:"end"`
}

type sink struct {
	Folder
	session *delivery.Session
	state   state
	// draft holds the events after the position, up to written. It is nil when there are none.
	draft   *draft
	written change.Cursor
}

// Open finds out where the sink is.
func (f Folder) Open(ctx context.Context, session *delivery.Session) (delivery.Destination, error) {
	s := &sink{Folder: f, session: session}
	newest, number, err := s.newest(ctx)
	// A file is in the journal before it is in the folder, so one that has just arrived shows as a change of the journal.
	if err == nil {
		err = cmp.Or(session.Check(ctx), session.Bind(&s.state))
	}
	if err != nil {
		return nil, err
	}
	if number > 0 && !session.Exists() {
		return nil, change.Errorf(change.Conflict,
			"%q holds change files but the sink has no checkpoint, so it would repeat them: import its latest checkpoint, name an empty folder, or go on there with truncate and the table's rows by %s",
			f.Path, session.Command("reset"))
	}
	if _, err := s.confirmArrived(ctx); err != nil {
		return nil, err
	}
	if session.Reset {
		session.Sequence, s.state = max(session.Sequence, number), state{}
	}
	if number > session.Sequence {
		return nil, s.errAhead(newest)
	}
	return s, nil
}

// newest returns the folder's last change file and its number, which is 0 if there is none.
func (s *sink) newest(ctx context.Context) (path string, last uint64, err error) {
	entries, err := s.Store.List(ctx, s.Path)
	for _, entry := range entries {
		stem, _, _ := strings.Cut(entry.Name, ".")
		digits, ours := strings.CutPrefix(stem, namePrefix)
		if number, err := strconv.ParseUint(digits, 10, 63); ours && err == nil && number > last {
			path, last = storage.Join(s.Path, entry.Name), number
		}
	}
	return path, last, err
}

// errAhead does not advise moving the file away, since the sink would then write its changes again.
func (s *sink) errAhead(path string) error {
	return change.Errorf(change.Conflict, "%q is ahead of the sink's checkpoint, which is an older one unless something else writes there: "+
		"import the latest checkpoint, or go on after that file with truncate and the table's rows by %s", path, s.session.Command("reset"))
}

// confirmArrived moves the journal past the next file, if one of its candidates has arrived.
func (s *sink) confirmArrived(ctx context.Context) (arrived bool, err error) {
	digests := map[string]string{}
	for _, c := range s.state.Candidates {
		if _, known := digests[c.Path]; !known {
			if digests[c.Path], err = digestOf(ctx, s.Store, c.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
		}
	}
	// Equal files differ only in trailing steps without rows, of which the later candidate has more.
	for i := len(s.state.Candidates) - 1; i >= 0; i-- {
		if c := s.state.Candidates[i]; digests[c.Path] == c.Digest {
			return true, s.confirm(ctx, c)
		}
	}
	return false, nil
}

func (s *sink) confirm(ctx context.Context, arrived candidate) error {
	s.state = state{}
	s.session.Sequence++
	return s.session.Confirm(ctx, arrived.End)
}

// Write adds the event to the draft, and finishes files as they fill or the schema changes.
func (s *sink) Write(ctx context.Context, e change.Event) error {
	if s.draft != nil && s.Format.OnlyRows() && !encoding.SameShape(s.draft.schema, e.Step.Schema) {
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	if e.IsRows() {
		return s.writeRows(ctx, e)
	}
	if s.draft != nil || e.Op == change.OpTruncate || s.Format == encoding.JSONL {
		return s.add(e)
	}
	if e.Op == change.OpCommit {
		// No file would show this step. A candidate that is still on its way carries its own end, so it stays right.
		return s.session.Confirm(ctx, e.Cursor())
	}
	return nil
}

func (s *sink) writeRows(ctx context.Context, e change.Event) error {
	for from := 0; from < e.Len(); {
		// A full file waits for the next row, so that it still takes the commit event of its step.
		if s.draft != nil && s.full() {
			if err := s.Flush(ctx); err != nil {
				return err
			}
		}
		count := int64(e.Len() - from)
		if room := s.RollRows; room > 0 && s.draft != nil {
			count = min(count, room-s.draft.rows)
		} else if room > 0 {
			count = min(count, room)
		}
		part := e.Slice(from, from+int(count))
		err := s.add(part)
		part.Batch.Release()
		if from += int(count); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) full() bool {
	return s.draft.size >= s.RollBytes || s.RollRows > 0 && s.draft.rows >= s.RollRows
}

func (s *sink) add(e change.Event) (err error) {
	if s.draft == nil {
		if s.draft, err = newDraft(s.Dir, s.Format, e.Step.Schema); err != nil {
			return err
		}
	}
	s.written = e.Cursor()
	s.draft.rows += int64(e.Batch.Len())
	return s.draft.encoder.Write(e)
}

// Due returns when the draft is to be finished. Time alone never cuts a step in two.
func (s *sink) Due() time.Time {
	switch {
	case s.draft == nil || !s.written.Done:
		return time.Time{}
	case s.full():
		return s.draft.started
	default:
		return s.draft.started.Add(s.RollAfter)
	}
}

// Flush makes the draft the next file.
func (s *sink) Flush(ctx context.Context) error {
	defer s.Close()
	digest, err := s.draft.finish()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s%010d%s", namePrefix, s.session.Sequence+1, s.Format.Extension())
	own := candidate{Path: storage.Join(s.Path, name), Digest: digest, End: s.written}
	earlier := s.state.Candidates[max(0, len(s.state.Candidates)-mostCandidates+1):]
	s.state.Candidates = append(earlier, own)
	if err := s.session.Save(ctx); err != nil {
		return err
	}
	err = s.session.Retry(ctx, func() error { return s.Store.Create(ctx, own.Path, s.draft.file.File, true) })
	if errors.Is(err, fs.ErrExist) {
		return s.resolveTakenName(ctx, own)
	}
	if err != nil {
		return err
	}
	return s.confirm(ctx, own)
}

// resolveTakenName deals with a name that is taken: by this very upload, whose answer was lost, by an earlier one, or by another program.
func (s *sink) resolveTakenName(ctx context.Context, own candidate) error {
	arrived, err := s.confirmArrived(ctx)
	switch {
	case err != nil:
		return err
	case !arrived:
		return s.errAhead(own.Path)
	case s.session.Position != own.End:
		return change.Errorf(change.Unavailable, "an earlier upload of %q arrived late, so the sink goes on from its end", own.Path)
	default:
		return nil
	}
}

// Close discards the draft. Its changes are read again by the next run.
func (s *sink) Close() {
	if s.draft != nil {
		s.draft.file.Discard()
		s.draft = nil
	}
}
