package plan

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sort"

	"github.com/feedd/feedd/table"
)

// Equality is an equality delete file.
type Equality struct {
	*table.File
	// id stands for the file's identity within this process, and total adds up those of its list as far as itself.
	id, total uint64
}

var equalitySeed = maphash.MakeSeed()

func sortEqualities(list []Equality) {
	slices.SortFunc(list, func(a, b Equality) int { return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.id, b.id)) })
	var total uint64
	for i := range list {
		total += list[i].id
		list[i].total = total
	}
}

// Suffix is the newest of a list of equality delete files that many data files share.
type Suffix struct {
	// All is the list, oldest first. The suffix is All[From:].
	All  []Equality
	From int
}

// Files returns the suffix.
func (s Suffix) Files() []Equality { return s.All[s.From:] }

// Digest is the same for the same files, within this process.
func (s Suffix) Digest() uint64 {
	if files := s.Files(); len(files) > 0 {
		return files[len(files)-1].total - files[0].total + files[0].id
	}
	return 0
}

// Equalities is the equality delete files that apply to a data file. No suffix is empty.
// No method's cost grows faster than the logarithm of the number of files.
type Equalities []Suffix

// After returns the files with a higher sequence number.
func (e Equalities) After(sequence int64) (newer Equalities) {
	for _, s := range e {
		files := s.Files()
		if s.From += sort.Search(len(files), func(i int) bool { return files[i].Sequence > sequence }); s.From < len(s.All) {
			newer = append(newer, s)
		}
	}
	return newer
}

// Latest returns the highest sequence number.
func (e Equalities) Latest() (sequence int64) {
	for _, s := range e {
		sequence = max(sequence, s.All[len(s.All)-1].Sequence)
	}
	return sequence
}

// Digest is the same for the same files, however they are split into lists. The digests of two sets add up to that of both.
func (e Equalities) Digest() (digest uint64) {
	for _, s := range e {
		digest += s.Digest()
	}
	return digest
}
