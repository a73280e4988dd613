package orc

import (
	"cmp"
	"fmt"
	"math"
	"time"
	_ "time/tzdata" // a file names its writer's zone, which this machine may not know

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/feedd/feedd/table/datafile/stored"
)

const (
	// utcEpoch is 2015-01-01, from which ORC counts seconds, in Unix time.
	utcEpoch = 1420070400
	// javaRulesStart is 1900-01-01, before which java.util.TimeZone gives a zone its standard offset of today.
	javaRulesStart = -2208988800
)

// clock turns the instants that a writer stored into the times that its wall clock showed.
type clock struct {
	// epoch is the Unix time at which 2015 began on that clock.
	epoch int64
	// zone is nil for UTC.
	zone *time.Location
	// rulesStart is the Unix time before which the offset is earlyOffset.
	rulesStart, earlyOffset int64
}

func (c *cursor) clock() clock {
	zone, err := loadZone(c.layout.zone)
	if err != nil {
		c.in.fail(stored.Unsupported("its timestamps are in the unknown time zone %.60q; rewrite it with an Iceberg writer", c.layout.zone))
	}
	if zone == nil {
		return clock{epoch: utcEpoch}
	}
	k := clock{epoch: time.Date(2015, 1, 1, 0, 0, 0, 0, zone).Unix(), zone: zone, rulesStart: math.MinInt64}
	if c.in.file.byJava {
		_, winter := time.Date(2036, 1, 1, 0, 0, 0, 0, zone).Zone()
		_, summer := time.Date(2036, 7, 1, 0, 0, 0, 0, zone).Zone()
		k.rulesStart, k.earlyOffset = javaRulesStart, int64(min(winter, summer))
	}
	return k
}

// javaZones holds the three-letter IDs that Java has beyond the time zone database, as in java.time.ZoneId.SHORT_IDS.
var javaZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris",
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// loadZone takes the names of the time zone database, and Java's "JST" and "GMT+08:00".
func loadZone(name string) (*time.Location, error) {
	var sign rune
	var hours, minutes int
	if n, _ := fmt.Sscanf(name, "GMT%c%2d:%2d", &sign, &hours, &minutes); n == 3 && (sign == '+' || sign == '-') {
		if sign == '-' {
			hours, minutes = -hours, -minutes
		}
		return time.FixedZone(name, hours*3600+minutes*60), nil
	}
	switch name {
	case "", "UTC", "GMT", "Etc/UTC":
		return nil, nil
	case "Local": // to Go this machine's zone, and not the writer's
		return nil, fmt.Errorf("unknown time zone %s", name)
	default:
		return time.LoadLocation(cmp.Or(javaZones[name], name))
	}
}

func (k *clock) offsetAt(unix int64) int64 {
	switch {
	case k.zone == nil:
		return 0
	case unix < k.rulesStart:
		return k.earlyOffset
	default:
		_, offset := time.Unix(unix, 0).In(k.zone).Zone()
		return int64(offset)
	}
}

// nanoFactors restores the zeros that the low three bits of a fraction say were dropped.
var nanoFactors = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func newTimestamps(c *column, wanted stored.Column, k clock) values {
	dataType, ok := wanted.Want.Arrow().(*arrow.TimestampType)
	if !ok {
		dataType = wanted.Field.Type.Arrow().(*arrow.TimestampType)
	}
	inNanos := dataType.Unit == arrow.Nanosecond
	seconds, fractions := c.integers(dataStream, true), c.integers(secondaryStream, false)
	return newFixed(c, dataType, func(out []int64) {
		encoded := fractions.consume(len(out))
		for i, second := range seconds.consume(len(out)) {
			digits := encoded[i] >> 3
			nanos := digits * nanoFactors[encoded[i]&7]
			if max(digits, nanos) >= 1e9 || min(digits, nanos) <= -1e9 || second > maxInteger || second < -maxInteger {
				c.in.fail(stored.Damaged("a timestamp is malformed"))
				return
			}
			// Writers divide milliseconds towards zero, so before 1970 they store the second after.
			if second += k.epoch; second < 0 && nanos >= 1e6 {
				second--
			}
			var fits bool
			if out[i], fits = ticks(second+k.offsetAt(second), nanos, inNanos); !fits {
				c.in.fail(stored.Unsupported("it holds a timestamp that is out of range for the table's type"))
				return
			}
		}
	}, seconds, fractions)
}

// ticks counts nanoseconds or microseconds, rounding down.
func ticks(second, nanos int64, inNanos bool) (int64, bool) {
	if nanos < 0 { // as some versions of Arrow's writer leave it
		second, nanos = second-1, nanos+1e9
	}
	// The sum may wrap around, and then does not divide back into its second.
	if inNanos {
		total := second*1e9 + nanos
		return total, total/1e9+total%1e9>>63 == second
	}
	total := second*1e6 + nanos/1e3
	return total, total/1e6+total%1e6>>63 == second
}
