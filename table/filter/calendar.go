package filter

import (
	"errors"
	"math/big"
	"strings"
	"time"
)

// parseInstant reads a date with an optional time and zone, as nanoseconds since 1970. Without a zone it is UTC.
func parseInstant(text string, zoned bool) (*big.Int, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	dateText, clockText := splitDate(text)
	date, dateOK := parseAny(dateText, "2006-1-2", "2006/1/2", "20060102",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006")
	clockText, offset, zoneOK := splitZone(clockText)
	var nanos int64
	var err error
	if clockText != "" {
		nanos, err = parseClock(clockText)
	}
	switch {
	case !dateOK || !zoneOK || err != nil:
		return new(big.Int), errors.New("write a real date as in '2026-03-03', '2026-03-03 08:00' or '2026-03-03T08:00:00.5+01:00'")
	case offset != 0 && !zoned:
		return new(big.Int), errors.New("the column has no time zone, so leave the offset out")
	}
	return plus(times(date.Unix()-int64(offset), int64(time.Second)), nanos), nil
}

// splitDate cuts at the space or T before the hour, which is the number before the first colon.
func splitDate(text string) (date, clock string) {
	before, _, found := strings.Cut(text, ":")
	cut := strings.LastIndexAny(before, " T")
	if !found || cut < 0 {
		return text, ""
	}
	return text[:cut], text[cut+1:]
}

// splitZone takes the zone off the end of a time, and returns its seconds east of UTC.
func splitZone(text string) (clock string, offset int, ok bool) {
	if sign := strings.IndexAny(text, "+-"); sign >= 0 {
		zone, ok := parseAny(text[sign:], "-07:00", "-0700", "-07", "-07:00:00")
		if !ok {
			return "", 0, false
		}
		_, offset = zone.Zone()
		text = strings.TrimSpace(text[:sign])
	}
	for _, name := range []string{"Z", "UTC", "GMT"} {
		text = strings.TrimSuffix(text, name)
	}
	return strings.TrimSpace(text), offset, true
}

// parseClock reads a time of day as nanoseconds since midnight.
func parseClock(text string) (int64, error) {
	clock, ok := parseAny(strings.ToUpper(text), "15:04", "15:04:05", "3:04 PM", "3:04PM", "3:04:05 PM", "3:04:05PM")
	// The parser would drop a tenth digit without a word.
	fraction := text[strings.IndexAny(text, ".,")+1:]
	if digits := len(fraction) - len(strings.TrimLeftFunc(fraction, isDigit)); !ok || digits > 9 {
		return 0, errors.New("write a time as in '08:00' or '08:00:30.25', to a nanosecond at most")
	}
	return int64(clock.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))), nil
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if parsed, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}
