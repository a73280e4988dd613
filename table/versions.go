package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/feedd/feedd/internal/storage"
)

// isHadoopFile reports whether a metadata file is in the Hadoop layout, where creating it is the commit.
func isHadoopFile(path string) bool {
	_, name := splitPath(path)
	_, _, ok := hadoopVersion(name)
	return ok
}

func hintedVersion(hint string) (uint64, bool) {
	if version, _, ok := hadoopVersion(hint); ok {
		return version, true
	}
	version, err := strconv.ParseUint(strings.TrimPrefix(hint, "v"), 10, 63)
	return version, err == nil
}

func hadoopSuffixes() []string {
	return []string{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"}
}

func hadoopPath(dir string, version uint64, suffix string) string {
	return storage.Join(dir, "v"+strconv.FormatUint(version, 10)+suffix)
}

// hadoopVersion takes apart a name such as "v12.metadata.json".
func hadoopVersion(name string) (version uint64, suffix string, ok bool) {
	number, rest, _ := strings.Cut(name, ".")
	version, err := strconv.ParseUint(strings.TrimPrefix(number, "v"), 10, 63)
	return version, "." + rest, err == nil && number[0] == 'v' && slices.Contains(hadoopSuffixes(), "."+rest)
}

// versionOf returns the number at the start of "v12.metadata.json" or "00012-<uuid>.metadata.json", or -1.
func versionOf(name string) int64 {
	stem, _, _ := strings.Cut(name, ".")
	number, _, _ := strings.Cut(strings.TrimPrefix(stem, "v"), "-")
	version, err := strconv.ParseInt(number, 10, 64)
	if err != nil || uuid.Validate(stem) == nil {
		return -1
	}
	return version
}

func splitPath(path string) (dir, name string) {
	at := strings.LastIndexByte(path, '/')
	if at < 0 {
		return ".", path
	}
	return path[:at], path[at+1:]
}
