//go:build servers

// Package catalogs runs one suite against every kind of catalog, with PyIceberg as the writer.
package catalogs

import (
	"os"
	"strconv"
	"testing"

	"github.com/feedd/feedd/internal/storage/storagetest"
)

func TestMain(m *testing.M) {
	storagetest.ForgetCloudSettings()
	os.Exit(m.Run())
}

// suite is a catalog and its writer.
type suite struct {
	lake
	python *writer
}

type scenario struct {
	name string
	run  func(suite, *testing.T)
}

func TestCatalogs(t *testing.T) {
	tags, race := scenario{"tags", suite.tagsBesideAWriter}, scenario{"race", suite.tagsRace}
	// The slowest come first, so that the others run beside them.
	for _, kind := range []struct {
		name  string
		start func(*testing.T) lake
		own   []scenario
	}{
		{"nessie", nessieLake, []scenario{{"log", suite.nessieHistory}, {"branches", suite.nessieBranches}, {"signs", suite.nessieSigns}}},
		{"hive", hiveLake, []scenario{tags, race, {"unlocked", suite.tagsRaceWithoutLocks}}},
		{"rest", restLake, []scenario{tags, race, {"pipe", suite.wholePipe}}},
		{"jdbc", jdbcLake, []scenario{tags, race}},
		{"glue", glueLake, []scenario{tags}},
		{"postgres", postgresLake, []scenario{tags, race}},
		{"sqlite", sqliteLake, []scenario{tags, race}},
		{"folder", folderLake, []scenario{tags, race}},
		{"s3", s3Lake, []scenario{tags, race}},
		{"gcs", gcsLake, []scenario{tags, race}},
		{"azure", azureLake, []scenario{tags, race}},
	} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			accept(t, kind.start(t), kind.own)
		})
	}
}

// accept runs a catalog's own scenarios, and then those that every catalog must pass.
func accept(t *testing.T, l lake, own []scenario) {
	s := suite{l, startWriter(t, l.writer)}
	for _, one := range append(own, scenario{"answers", suite.answers}, scenario{"serves", suite.serves}) {
		if !t.Run(one.name, func(t *testing.T) { one.run(s, t) }) {
			return
		}
	}
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }
