package served

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/watcher"
)

// configured returns a set whose patterns have each been listed once, and found nothing. It makes no request.
func configured(t *testing.T, text string) *Set {
	path := filepath.Join(t.TempDir(), "feedd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	settings, err := config.Load(path, nil)
	require.NoError(t, err)
	s := &Set{catalogs: sources.NewCatalogs(), settings: settings, tables: map[string]*Table{}}
	t.Cleanup(s.catalogs.Close)
	all, err := s.catalogs.All(t.Context(), settings)
	require.NoError(t, err)
	s.entries.Store(&entries{sources: all})
	for _, source := range all {
		if source.IsPattern() {
			s.searches = append(s.searches, &search{Source: source, complete: true, found: map[string]watcher.Name{}})
		}
	}
	return s
}

func (s *search) finds(t *testing.T, text string) {
	name, err := watcher.ParseName(text)
	require.NoError(t, err)
	require.Equal(t, text, name.Quoted())
	s.found[text] = name
}

// settled serves what is wanted, and says what that is.
func (s *Set) settled() (served []string, problems []Problem) {
	wanted, problems := s.wanted()
	clear(s.tables)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		s.tables[name] = &Table{Name: name, source: wanted[name]}
		served = append(served, fmt.Sprintf("%s is %s in %s", name, wanted[name].Table.Quoted(), wanted[name].Origin))
	}
	return served, problems
}

func TestAnEntryAloneServesItsTable(t *testing.T) {
	const hive = "{uri: 'thrift://127.0.0.1:1'}"
	for name, c := range map[string]struct {
		catalog, tables string
		served          int
	}{
		"Hive ignores case": {hive, "{table: Sales.Orders}, sales.*", 1},
		"Glue ignores case": {"{type: glue, glue.endpoint: 'http://127.0.0.1:1', glue.region: r, glue.access-key-id: k, glue.secret-access-key: s}", "{table: Sales.Orders}, sales.*", 1},
		"folders mind case": {"{uri: /lake}", "{table: Sales.Orders}, sales.*", 2},
		"name and address":  {hive, "{table: sales.orders, name: o}, {catalog: 'thrift://127.0.0.1:1', table: sales.*}", 1},
		"address and name":  {"{uri: /lake}", "{catalog: /lake, table: sales.orders, name: o}, sales.*", 1},
		"another warehouse": {"{uri: 'http://127.0.0.1:1', warehouse: w}", "{table: sales.orders, name: o}, {catalog: 'http://127.0.0.1:1', table: sales.*}", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := configured(t, fmt.Sprintf("catalogs: {a: %s}\ntables: [%s]", c.catalog, c.tables))
			s.searches[0].finds(t, "sales.orders")
			served, problems := s.settled()
			require.Len(t, served, c.served)
			require.Empty(t, problems)
		})
	}
}

func TestANameStaysWithTheTableThatHasIt(t *testing.T) {
	s := configured(t, "catalogs: {a: {uri: /a}, b: {uri: /b}}\ntables: [{catalog: a, table: '*'}, {catalog: b, table: '*'}]")
	s.searches[1].finds(t, "hr.staff")
	first, _ := s.settled()
	require.Equal(t, []string{"hr.staff is hr.staff in b"}, first)

	s.searches[0].complete = false // as after a reload
	served, _ := s.settled()
	require.Equal(t, first, served)

	s.searches[0].finds(t, "hr.staff")
	served, problems := s.settled()
	require.Equal(t, first, served)
	require.Len(t, problems, 1)
	require.ErrorContains(t, problems[0].Err, "is in both b and a")
}

func TestTwoTablesOfOneCatalogMayClash(t *testing.T) {
	s := configured(t, "catalogs: {a: {uri: /a}}\ntables: ['*']")
	s.searches[0].finds(t, "odd.x.y")
	first, _ := s.settled()
	s.searches[0].finds(t, "odd.`x.y`")
	served, problems := s.settled()
	require.Equal(t, first, served)
	require.Len(t, problems, 1)
	require.ErrorContains(t, problems[0].Err, "\"odd.x.y\" and \"odd.`x.y`\" of a would both be served")
}
