// Package plan finds, from manifests alone, the files in which two snapshots can differ.
//
// A manifest that both snapshots share holds no added or removed file. It is read
// only if a delete file that came or went may apply to its files, or if it lists
// deletes that may apply to a file of the plan. Its scope says so, and never
// the manifest list's summaries.
package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ/internal/pipeline"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/table/filter"
)

// parallelManifests hides the round trips of an object store.
const parallelManifests = 16

// Input is two snapshots, of which at most one is nil, and the rows that are wanted of them.
type Input struct {
	From, To *table.Snapshot
	Schema   *change.Schema
	Filter   *filter.Filter
	// TrustRewrite believes a replace commit that the row counts do not disprove.
	TrustRewrite bool
}

// Entry is a data file as each snapshot lists it. It is nil in a snapshot that lacks the file.
type Entry struct{ From, To *table.File }

// File returns the entry of either snapshot.
func (e Entry) File() *table.File { return cmp.Or(e.To, e.From) }

// Kept reports whether both snapshots have the file.
func (e Entry) Kept() bool { return e.From != nil && e.To != nil }

// Plan is the files of a step.
type Plan struct {
	Input
	// Entries are the data files that came or went, and after [Plan.Complete] those whose deletes did.
	Entries []Entry
	// Rewritten takes the place of Entries if the commit is trusted to have changed no row.
	Rewritten []Entry
	// Gone, New and Common are the delete files of From alone, To alone and both.
	// Common has only those that may apply to an entry, and none before [Plan.Complete].
	Gone, New, Common *Deletes
	// Lineage says that rows have row IDs.
	Lineage bool

	manifests *table.Manifests
	table     *table.Table
	// shared are the manifests of both snapshots, and kept the files of both that are in other manifests.
	shared []table.Manifest
	kept   []Entry
}

// Begin compares the manifests that the snapshots do not share.
func Begin(ctx context.Context, manifests *table.Manifests, in Input) (*Plan, error) {
	p := &Plan{Input: in, manifests: manifests, table: cmp.Or(in.To, in.From).Table}
	// The newer snapshot is first, so that its error is preferred.
	snapshots, listed, files := [2]*table.Snapshot{in.To, in.From}, [2][]table.Manifest{}, [2][]*table.File{}
	err := pipeline.Each(ctx, 2, 2, func(ctx context.Context, i int) (err error) {
		listed[i], err = manifests.List(ctx, snapshots[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	p.Lineage = slices.ContainsFunc(listed[0], hasRowIDs) || slices.ContainsFunc(listed[1], hasRowIDs)
	listed[1], listed[0], p.shared = splitManifests(listed[1], listed[0])
	err = pipeline.Each(ctx, 2, 2, func(ctx context.Context, i int) (err error) {
		files[i], err = p.files(ctx, snapshots[i], listed[i], nil, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.compare(files[1], files[0])
	return p, nil
}

func hasRowIDs(manifest table.Manifest) bool { return !manifest.Deletes && manifest.FirstRowID >= 0 }

// MayMatch reports whether the filter leaves any row of a file's partition.
func (p *Plan) MayMatch(file *table.File) bool {
	return p.Filter == nil || p.Filter.MayMatchPartition(p.Spec(file.SpecID), p.Schema, file.Partition)
}

// SaysNoMatch reports whether the manifest's statistics, which may be wrong, say that the filter leaves no row of a data file.
func (p *Plan) SaysNoMatch(file *table.File) bool {
	return p.Filter != nil && !p.Filter.MayMatchStats(p.Schema, file.Format, file.Stats)
}

type manifestID struct {
	path                 string
	spec                 int
	sequence, firstRowID int64
	onlyExisting         bool
}

func idOfManifest(m *table.Manifest) manifestID {
	return manifestID{m.Path, m.SpecID, m.Sequence, m.FirstRowID, m.OnlyExisting}
}

// splitManifests counts manifests, as a scan reads one that is listed twice twice.
func splitManifests(from, to []table.Manifest) (fromOnly, toOnly, shared []table.Manifest) {
	// Most commits put their manifests before their parent's.
	tail := 0
	for tail < min(len(from), len(to)) && idOfManifest(&from[len(from)-1-tail]) == idOfManifest(&to[len(to)-1-tail]) {
		tail++
	}
	from, to, shared = from[:len(from)-tail], to[:len(to)-tail], slices.Clip(to[len(to)-tail:])
	unmatched := make(map[manifestID]int, len(from))
	for i := range from {
		unmatched[idOfManifest(&from[i])]++
	}
	for i := range to {
		if id := idOfManifest(&to[i]); unmatched[id] > 0 {
			unmatched[id]--
			shared = append(shared, to[i])
		} else {
			toOnly = append(toOnly, to[i])
		}
	}
	for i := range from {
		if id := idOfManifest(&from[i]); unmatched[id] > 0 {
			unmatched[id]--
			fromOnly = append(fromOnly, from[i])
		}
	}
	return fromOnly, toOnly, shared
}

// sharedManifests returns those of deletes, or those of data.
func (p *Plan) sharedManifests(deletes bool) []table.Manifest {
	return slices.DeleteFunc(slices.Clone(p.shared), func(manifest table.Manifest) bool { return manifest.Deletes != deletes })
}

// files returns the files to keep of the manifests with a wanted scope, in their order.
// Either test may be nil, and is called concurrently.
func (p *Plan) files(ctx context.Context, snapshot *table.Snapshot, chosen []table.Manifest,
	wanted func(table.Scope) bool, keep func(*table.File) bool,
) ([]*table.File, error) {
	found := make([][]*table.File, len(chosen))
	err := pipeline.Each(ctx, parallelManifests, len(chosen), func(ctx context.Context, i int) error {
		if wanted != nil {
			if scope, err := p.manifests.Scope(ctx, snapshot, chosen[i]); err != nil || !wanted(scope) {
				return err
			}
		}
		files, err := p.manifests.Files(ctx, snapshot, chosen[i])
		for j := range files {
			if keep == nil || keep(&files[j]) {
				found[i] = append(found[i], &files[j])
			}
		}
		return err
	})
	return slices.Concat(found...), err
}

type fileID struct {
	path             string
	sequence, offset int64
	partition        partitionID
	content          table.Content
}

func idOfFile(f *table.File) fileID {
	return fileID{f.Path, f.Sequence, f.Offset, partitionOf(f), f.Content}
}

// compare counts files, as a scan reads one that is listed twice twice.
func (p *Plan) compare(old, fresh []*table.File) {
	unmatched := make(map[fileID][]*table.File, len(old))
	for _, file := range old {
		id := idOfFile(file)
		unmatched[id] = append(unmatched[id], file)
	}
	var gone, added []*table.File
	for _, file := range fresh {
		switch id := idOfFile(file); {
		case len(unmatched[id]) > 0:
			p.kept = append(p.kept, Entry{From: unmatched[id][0], To: file})
			unmatched[id] = unmatched[id][1:]
		case file.Content == table.Data:
			p.Entries = append(p.Entries, Entry{To: file})
		default:
			added = append(added, file)
		}
	}
	for _, file := range old {
		switch left := unmatched[idOfFile(file)]; {
		case !slices.Contains(left, file):
		case file.Content == table.Data:
			p.Entries = append(p.Entries, Entry{From: file})
			unmatched[idOfFile(file)] = left[1:]
		default:
			gone = append(gone, file)
		}
	}
	p.Gone, p.New, p.Common = p.index(gone), p.index(added), p.index(nil)
}

// Complete finds the deletes that apply to the entries, and puts these in the order of a step.
// It also adds the files that stayed while their deletes changed.
func (p *Plan) Complete(ctx context.Context) error {
	if p.TrustRewrite && p.IsCompaction() {
		if trusted, err := p.trust(ctx); trusted || err != nil {
			p.Entries, p.Rewritten = nil, p.Entries
			return err
		}
	}
	if len(p.Gone.All)+len(p.New.All) > 0 {
		if err := p.addKept(ctx); err != nil {
			return err
		}
	}
	return p.finish(ctx)
}

// CompleteAdded is [Plan.Complete] for a step that only adds files, where the caller accounts for what
// its equality deletes remove. It fails, and changes nothing, if its position deletes may hit a kept file.
func (p *Plan) CompleteAdded(ctx context.Context) (ok bool, err error) {
	positions := *p
	positions.Entries, positions.New = nil, p.index(slices.DeleteFunc(slices.Clone(p.New.All), func(file *table.File) bool {
		return file.Content == table.EqualityDeletes ||
			slices.ContainsFunc(p.Entries, func(entry Entry) bool { return entry.To.Path == file.Target() })
	}))
	if len(positions.New.All) > 0 {
		if err := positions.addKept(ctx); err != nil || len(positions.Entries) > 0 {
			return false, err
		}
	}
	return true, p.finish(ctx)
}

func (p *Plan) finish(ctx context.Context) error {
	p.Entries = slices.DeleteFunc(p.Entries, func(e Entry) bool { return !p.MayMatch(e.File()) })
	slices.SortStableFunc(p.Entries, func(a, b Entry) int { return Order(a.File(), b.File()) })
	err := p.findCommon(ctx)
	for _, entry := range p.Entries {
		err = cmp.Or(err, p.Gone.checkTargets(entry.File()), p.New.checkTargets(entry.File()), p.Common.checkTargets(entry.File()))
	}
	return err
}

// Order compares files as a step orders their rows.
func Order(a, b *table.File) int {
	return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Sequence, b.Sequence),
		cmp.Compare(a.SpecID, b.SpecID), cmp.Compare(a.Partition.Key(), b.Partition.Key()))
}

func (p *Plan) addKept(ctx context.Context) error {
	changed := table.ScopeOf(slices.Concat(p.Gone.All, p.New.All), p.Spec)
	hit := func(file *table.File) bool { return p.Gone.mayHit(file) || p.New.mayHit(file) }
	files, err := p.files(ctx, p.To, p.sharedManifests(false), changed.Reaches, hit)
	for _, file := range files {
		p.Entries = append(p.Entries, Entry{From: file, To: file})
	}
	for _, entry := range p.kept {
		if entry.To.Content == table.Data && hit(entry.To) {
			p.Entries = append(p.Entries, entry)
		}
	}
	return err
}

func (p *Plan) findCommon(ctx context.Context) error {
	data := make([]*table.File, len(p.Entries))
	for i, entry := range p.Entries {
		data[i] = entry.File()
	}
	touched := table.ScopeOf(data, p.Spec)
	common, err := p.files(ctx, p.To, p.sharedManifests(true), func(deletes table.Scope) bool { return deletes.Reaches(touched) }, nil)
	for _, entry := range p.kept {
		if entry.To.Content != table.Data {
			common = append(common, entry.To)
		}
	}
	p.Common = p.index(common)
	return err
}

// Spec returns the spec of a file or a manifest of the plan.
func (p *Plan) Spec(id int) table.Spec {
	spec, known := p.table.Spec(id)
	if !known && p.From != nil {
		spec, _ = p.From.Table.Spec(id)
	}
	return spec
}

// KeepsOtherSpec reports whether both snapshots have data in another spec than the given one.
func (p *Plan) KeepsOtherSpec(specID int) bool {
	return slices.ContainsFunc(p.shared, func(m table.Manifest) bool {
		return !m.Deletes && m.SpecID != specID && (m.AddedFiles != 0 || m.ExistingFiles != 0)
	}) || slices.ContainsFunc(p.kept, func(e Entry) bool { return e.To.Content == table.Data && e.To.SpecID != specID })
}
