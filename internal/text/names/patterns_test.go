package names

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMatch(f *testing.F) {
	f.Add("a*b?c*", "a.xbbbyc")
	f.Add("*a*a*a*b", "aaaaaaaaaaaa")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		quoted := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(string([]rune(pattern))))
		if expression, err := regexp.Compile("(?s)^" + quoted + "$"); err == nil && !strings.Contains(pattern, `\`) {
			require.Equal(t, expression.MatchString(name), match([]rune(pattern), []rune(name)))
		}
	})
}
