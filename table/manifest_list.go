package table

import (
	"errors"
	"slices"
	"strconv"
	"unsafe"

	"github.com/feedd/feedd/internal/format/avrofile"
)

// Manifest is an entry of a snapshot's manifest list.
type Manifest struct {
	Path   string
	Length int64
	SpecID int
	// Deletes says that the manifest lists delete files, not data files.
	Deletes bool
	// Sequence is that of the commit that added the manifest.
	Sequence int64
	AddedBy  int64
	// FirstRowID is the first row ID that the manifest's files inherit, or -1.
	FirstRowID int64
	// The counts are -1 where the list does not state them.
	AddedFiles, ExistingFiles int64
	// OnlyExisting leaves out the files that came with the manifest. See [Snapshot.WithoutAdditions].
	OnlyExisting bool
}

// manifestList is a decoded manifest list.
type manifestList []Manifest

func (l manifestList) size() int64 {
	size := cap(l) * int(unsafe.Sizeof(Manifest{}))
	for i := range l {
		size += len(l[i].Path)
	}
	return int64(size)
}

// unstatedManifest is a manifest about which nothing is stated yet.
func unstatedManifest() Manifest {
	return Manifest{FirstRowID: -1, AddedFiles: -1, ExistingFiles: -1}
}

func (r *recordReader) decodeList(content []byte) (list manifestList, last lastBlock, err error) {
	file, err := r.open(content)
	if err != nil {
		return nil, last, err
	}
	if _, err := findColumn(file.layout, roleManifestPath, "manifest_path"); err != nil {
		return nil, last, err
	}
	last, err = r.each(file, func(v values) {
		list = append(list, unstatedManifest())
		v.manifest(file.layout, &list[len(list)-1])
	})
	return slices.Clip(list), last, err
}

func (v values) manifest(layout []column, m *Manifest) {
	for field, s := range v.present(layout) {
		switch field.role {
		case roleManifestPath:
			m.Path = string(v.bytes(s))
		case roleManifestLength:
			m.Length = v.long(s)
		case roleSpecID:
			m.SpecID = int(v.long(s))
		case roleContent:
			m.Deletes = v.long(s) != 0
		case roleSequence:
			m.Sequence = v.long(s)
		case roleAddedBy:
			m.AddedBy = v.long(s)
		case roleFirstRowID:
			m.FirstRowID = v.long(s)
		case roleAddedFiles:
			m.AddedFiles = v.long(s)
		case roleExistingFiles:
			m.ExistingFiles = v.long(s)
		default:
			v.Skip(s)
		}
	}
	if m.Path == "" {
		v.Fail(errors.New("a manifest has no path"))
	}
}

// describeManifest makes up the list entry of a manifest that a snapshot names itself.
func describeManifest(path string, content []byte) (Manifest, error) {
	header, err := avrofile.ParseHeader(content)
	manifest := unstatedManifest()
	manifest.Path, manifest.Length = path, int64(len(content))
	if id, ok := header.Metadata["partition-spec-id"]; ok && err == nil {
		manifest.SpecID, err = strconv.Atoi(string(id))
	}
	return manifest, err
}
