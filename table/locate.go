package table

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/storage"
)

// Recheck is how often the folder of an idle table is searched for more than its next version.
const Recheck = 15 * time.Second

const (
	// maxProbes is how far behind a version may be before listing the folder is cheaper than probing.
	maxProbes = 16
	// firstClockVersion tells versions that are times, and so do not follow one another, from those that count commits.
	firstClockVersion = 1_000_000_000
	// confirmTimeout bounds a listing that only double-checks an answer.
	confirmTimeout = 5 * time.Second
	// pageFiles is how many files one request to an object store lists.
	pageFiles = 1000
)

// Folder finds the newest metadata file of one table, poll after poll. It is safe for concurrent use.
type Folder struct {
	path string

	mu               sync.Mutex
	hintDue, listDue time.Time
	// headers spares reading the same candidates at every listing.
	headers map[fileStamp]header
}

// NewFolder returns the finder for a table's folder. A metadata file in place of the folder is its own answer.
func NewFolder(path string) *Folder { return &Folder{path: path} }

// Newest returns the newest metadata file. Known is the last answer, or "".
//
// In the Hadoop layout on an object store, most calls cost one small request while nothing changes.
// That request cannot see the table being dropped, so a poller checks the known file now and then.
func (f *Folder) Newest(ctx context.Context, known string, options Options) (string, error) {
	if IsMetadataFile(f.path) {
		return f.path, nil
	}
	if strings.TrimSpace(f.path) == "" {
		return "", change.Errorf(change.InvalidArgument, "the table's location is empty: give its folder or metadata file")
	}
	found, err := locator{f, options.store(), options.Relocate}.newest(ctx, known)
	if err == nil && options.NoGuess && f.isGuess(found) {
		return "", change.Errorf(change.Unsupported, "the folder %q belongs to a catalog, which alone knows whether the commit of %q succeeded: "+
			"name the table with --catalog, or give --guess-version to follow the newest file", f.path, found)
	}
	return found, err
}

func (f *Folder) isGuess(file string) bool { return file != f.path && !isHadoopFile(file) }

// postpone puts off the next look at the hint, and reports whether that and a listing were due.
func (f *Folder) postpone() (hint, list bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if hint = !now.Before(f.hintDue); hint {
		f.hintDue = now.Add(Recheck)
	}
	return hint, hint && !now.Before(f.listDue)
}

// listed puts off the next listing by what this one cost.
func (f *Folder) listed(dir string, files int) {
	pause := Recheck * time.Duration(1+files/pageFiles)
	if !storage.IsLocal(dir) {
		pause *= 4 // stores charge far more for a listing than for a read
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hintDue, f.listDue = time.Now().Add(Recheck), time.Now().Add(pause)
}

func (f *Folder) searchAgain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hintDue, f.listDue = time.Time{}, time.Time{}
}

// locator is one search of a folder. Its methods return "" for nothing found.
type locator struct {
	*Folder
	store storage.Store
	rules []Relocation
}

func (l locator) newest(ctx context.Context, known string) (string, error) {
	if found, err := l.from(ctx, known); found != "" || err != nil {
		return found, err
	}
	for _, dir := range []string{storage.Join(l.path, "metadata"), strings.TrimSuffix(l.path, "/")} {
		if found, err := l.search(ctx, dir); found != "" || err != nil {
			return found, err
		}
	}
	if isFile, err := l.exists(ctx, l.path); isFile || err != nil {
		return l.path, err
	}
	return "", change.Errorf(change.NotFound,
		"there is no Iceberg table at %q: give the folder that holds metadata/, or a .metadata.json file", l.path)
}

func (l locator) exists(ctx context.Context, path string) (bool, error) {
	info, err := l.store.Stat(ctx, relocateGiven(path, l.rules))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !info.Dir, err
}

// from goes on from a known file in the Hadoop layout.
func (l locator) from(ctx context.Context, known string) (string, error) {
	dir, name := splitPath(known)
	version, suffix, ok := hadoopVersion(name)
	if !ok {
		return "", nil
	}
	byClock := version >= firstClockVersion
	if !byClock {
		if next, err := l.next(ctx, known, version, suffix); next != known || err != nil {
			return next, err
		}
	}
	// The next version's absence proves little: it may have been deleted as too old.
	hintDue, listDue := l.postpone()
	if listDue {
		found, err := l.confirm(ctx, dir, "", known)
		if found != known {
			l.searchAgain() // in case the caller cannot open it
		}
		return found, err
	}
	if !hintDue && !byClock {
		return known, nil
	}
	hint, err := l.hint(ctx, dir)
	switch hinted, ok := hintedVersion(hint); {
	case err != nil:
		return "", err
	case ok && hinted > version:
		return l.probe(ctx, dir, hinted)
	case byClock && hinted != version:
		return "", nil
	default:
		return known, nil
	}
}

// next returns the last of the versions that follow a known one, or that one.
func (l locator) next(ctx context.Context, known string, version uint64, suffix string) (string, error) {
	dir, _ := splitPath(known)
	if !storage.IsLocal(known) {
		if changed, err := l.exists(ctx, hadoopPath(dir, version+1, suffix)); !changed {
			return known, err
		}
	}
	return l.probe(ctx, dir, version)
}

// probe returns the last of the versions that follow one another from the given one on.
func (l locator) probe(ctx context.Context, dir string, version uint64) (string, error) {
	newest := ""
	for step := range uint64(maxProbes) {
		path, err := l.version(ctx, dir, version+step)
		if err != nil {
			return "", err
		}
		if path == "" {
			return newest, nil
		}
		newest = path
	}
	return "", nil
}

func (l locator) version(ctx context.Context, dir string, version uint64) (string, error) {
	for _, suffix := range hadoopSuffixes() {
		path := hadoopPath(dir, version, suffix)
		if found, err := l.exists(ctx, path); found || err != nil {
			return path, err
		}
	}
	return "", nil
}

func (l locator) search(ctx context.Context, dir string) (string, error) {
	hint, err := l.hint(ctx, dir)
	if err != nil {
		return "", err
	}
	if version, ok := hintedVersion(hint); ok {
		found, err := l.probe(ctx, dir, version)
		if err != nil {
			return "", err
		}
		if found != "" {
			return l.confirm(ctx, dir, hint, found)
		}
	}
	return l.list(ctx, dir, hint)
}

// confirm looks for a newer file than one that probing found. That one stands, as it does for
// Iceberg's own readers, in a folder that may not be listed or that is too large to.
func (l locator) confirm(ctx context.Context, dir, hint, probed string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	found, err := l.list(limited, dir, hint)
	if err != nil && ctx.Err() == nil && (limited.Err() != nil || change.ReasonOf(err) == change.Denied) {
		l.listed(dir, 60*pageFiles)
		return probed, nil
	}
	return found, err
}

func (l locator) hint(ctx context.Context, dir string) (string, error) {
	text, err := l.store.ReadAll(ctx, relocateGiven(storage.Join(dir, "version-hint.text"), l.rules), maxHintBytes)
	if reason := change.ReasonOf(err); err != nil && reason != change.Damaged && reason != change.Unsupported {
		return "", err
	}
	_, hint := splitPath(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")))
	return hint, nil
}
