package orc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/table/datafile/orc/orctest"
)

// javaRows are the rows of testdata/Write.java. A timestamp is the wall clock in Los Angeles.
func javaRows(t *testing.T, n int) (rows []string) {
	times := []string{
		"2021-07-01 12:00:00.123456789", "2021-01-01 12:00:00.001", "1969-12-31 12:00:00.5", "1850-06-01 00:00:00.000001", "2021-03-14 03:00:00",
	}
	for i := range n {
		at, err := time.Parse(time.DateTime, times[i%len(times)])
		require.NoError(t, err)
		price := fmt.Sprint(decimal128.FromI64(int64(i%50*1250-30000)), 4)
		if i%7 == 0 {
			price = "null"
		}
		var flags []string
		for j := range i % 3 {
			flags = append(flags, fmt.Sprint((i+j)%2 == 1))
		}
		rows = append(rows, fmt.Sprintf(`(%d "c%d" "%d %s" %s %d (%s))`,
			i, i%3, i%700, strings.Repeat("ab", i%20), price, at.UnixNano(), strings.Join(flags, " ")))
	}
	return rows
}

func TestReadsWhatJavaWrote(t *testing.T) {
	rows := javaRows(t, 2100)
	for _, codec := range []string{"zlib", "snappy", "lzo", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) { orctest.Check(t, "testdata/"+codec+".orc", rows) })
	}
	orctest.Check(t, "testdata/small.orc", rows[:12])
}
