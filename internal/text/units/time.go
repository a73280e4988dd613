package units

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
)

// ParseTime reads a moment: a date with an optional time and zone, or a duration
// before now ("2h", "3 days ago"). Without a zone it is UTC, so that a position
// means the same on every machine. It returns false for text that is no time at
// all, and an error for text that looks like one but is wrong or ambiguous.
func ParseTime(text string, now time.Time) (time.Time, bool, error) {
	text = strings.Join(strings.Fields(text), " ")
	lower := strings.ToLower(text)
	switch lower {
	case "now":
		return now, true, nil
	case "today":
		return now.UTC().Truncate(day), true, nil
	case "yesterday":
		return now.UTC().Truncate(day).Add(-day), true, nil
	}
	if ago, ok := parseDuration(strings.TrimSuffix(strings.TrimPrefix(lower, "-"), " ago")); ok && ago > 0 {
		return now.Add(-ago), true, nil
	}
	spelled, err := yearFirst(text)
	if err != nil {
		return time.Time{}, true, err
	}
	if moment, ok := parseLayouts(strings.ToUpper(spelled)); ok {
		return moment.UTC(), true, nil
	}
	if regexp.MustCompile(`^\d{4}-\d\d?-\d\d?($|[ Tt]\d)`).MatchString(spelled) {
		return time.Time{}, true, change.Errorf(change.InvalidArgument,
			"%q is not a valid time: write one such as 2026-03-04, 2026-03-04 15:30 (UTC) or 2026-03-04T15:30:00+01:00", text)
	}
	return time.Time{}, false, nil
}

// yearFirst respells a numeric date as year-month-day, and leaves other text alone.
func yearFirst(text string) (string, error) {
	if parts := regexp.MustCompile(`^(\d{4})[/.](\d\d?)[/.](\d\d?)($|[ Tt].*)`).FindStringSubmatch(text); parts != nil {
		return parts[1] + "-" + parts[2] + "-" + parts[3] + parts[4], nil
	}
	parts := regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4})($|[ Tt].*)`).FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[2])
	dayFirst, monthFirst := parts[3]+"-"+parts[2]+"-"+parts[1], parts[3]+"-"+parts[1]+"-"+parts[2]
	switch {
	case first > 12 || first == second:
		return dayFirst + parts[4], nil
	case second > 12:
		return monthFirst + parts[4], nil
	default:
		return "", change.Errorf(change.InvalidArgument, "%q could be %s or %s: write the year first", text, dayFirst, monthFirst)
	}
}

func parseLayouts(text string) (time.Time, bool) {
	// Other zone names are ambiguous, and Go would read them as UTC.
	text = strings.TrimSuffix(strings.TrimSuffix(text, " UTC"), " GMT")
	dates := []string{"2006-1-2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006"}
	clocks := []string{"", "T15:04", "T15:04:05", " 15:04", " 15:04:05", " 3:04 PM", " 3:04:05 PM", " 3:04PM"}
	zones := []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}
	for _, date := range dates {
		for _, clock := range clocks {
			for _, zone := range zones {
				if moment, err := time.Parse(date+clock+zone, text); err == nil && (clock != "" || zone == "") {
					return moment, true
				}
			}
		}
	}
	moment, err := time.Parse("20060102T150405Z0700", text)
	return moment, err == nil
}
