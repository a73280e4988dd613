package table

import (
	"cmp"
	"slices"
)

// Intermediate returns the IDs of the snapshots that a branch passed through within one catalog commit, so that no scan of
// the branch can have seen them. It has only those that the metadata still shows to be so.
//
// Iceberg's Java library leaves them out of the snapshot log. PyIceberg logs them, but no version of the table has their time.
func (t *Table) Intermediate(branch string) map[int64]bool {
	branch = cmp.Or(branch, MainBranch)
	head, known := t.refs[branch]
	if !known {
		return nil
	}
	logged := map[int64]int{}
	if n := len(t.log); branch == MainBranch && n > 0 && t.log[n-1].snapshotID == head.SnapshotID {
		for i, entry := range t.log {
			logged[entry.snapshotID] = i
		}
	}
	versions := slices.Sorted(slices.Values(append(slices.Clone(t.versionMillis), t.updatedAt.UnixMilli())))
	line := metadataHistory{t}.ancestry(t.byID[head.SnapshotID])
	found, withinLog := map[int64]bool{}, false
	for i, snapshot := range line[:max(0, len(line)-1)] {
		came, went := snapshot.Time.UnixMilli(), line[i+1].Time.UnixMilli()
		at, isLogged := logged[snapshot.Ref.ID]
		if isLogged {
			came, went, withinLog = t.log[at].millis, t.log[at+1].millis, true
		}
		next, _ := slices.BinarySearch(versions, came)
		betweenVersions := came < went && next > 0 && next < len(versions) && versions[next] >= went
		if betweenVersions || withinLog && !isLogged {
			found[snapshot.Ref.ID] = true
		}
	}
	return found
}
