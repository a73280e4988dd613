package units

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/feedd/feedd/change"
)

const day = 24 * time.Hour

// Duration is a length of time such as "100ms", "1h30m", "7d" or "2 hours".
type Duration time.Duration

// Or returns the duration, or fallback if it is zero.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// String returns the duration in a form that Set reads.
func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return strconv.Itoa(int(time.Duration(d)/day)) + "d"
	}
	return time.Duration(d).String()
}

// Set reads a flag's value.
func (d *Duration) Set(text string) error {
	length, ok := parseDuration(text)
	if !ok {
		return change.Errorf(change.InvalidArgument, "%q is not a duration: write one with its unit, such as 500ms, 90s, 2h or 7d", text)
	}
	*d = Duration(length)
	return nil
}

// Type names the value in a flag's help.
func (Duration) Type() string { return "duration" }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error { return d.Set(string(text)) }

func parseDuration(text string) (time.Duration, bool) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, true
	}
	var total float64
	for {
		var number, unit string
		number, rest = leading(rest, func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
		unit, rest = leading(rest, unicode.IsLetter)
		count, err := strconv.ParseFloat(number, 64)
		total += count * float64(unitLength(unit))
		if err != nil || unitLength(unit) == 0 || total >= math.MaxInt64 {
			return 0, false
		}
		if rest == "" {
			return time.Duration(math.Round(total)), true
		}
	}
}

func leading(text string, belongs func(rune) bool) (run, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

func unitLength(unit string) time.Duration {
	switch unit {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	default:
		return 0
	}
}
