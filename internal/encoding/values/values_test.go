package values

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"
)

const samples = 200_000

// same is require.Equal, without its cost for each sample that holds.
func same(t *testing.T, want string, got []byte) {
	if "kept"+want != string(got) {
		t.Fatalf("got %q after \"kept\", and want %q", got, want)
	}
}

func kept() []byte { return []byte("kept") }

func TestIntegersAreSpelledAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for _, power := range powersOfTen[:19] {
		numbers = append(numbers, int64(power), int64(power)-1, -int64(power))
	}
	for range samples {
		numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range numbers {
		same(t, strconv.FormatInt(n, 10), AppendInt(kept(), n))
	}
}

func TestFractionsAreSpelledAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range samples {
		// Few decimal digits, few binary ones, which make ties, and any.
		decimal := float64(random.Int64N(1e15)>>random.IntN(50)) / float64(powersOfTen[random.IntN(19)])
		binary := math.Ldexp(float64(random.Uint64()>>11>>random.IntN(53)), -random.IntN(70))
		for _, near := range []float64{decimal, binary, math.Ldexp(1+random.Float64(), random.IntN(70)-18)} {
			for _, f := range []float64{near, -math.Nextafter(near, 0), math.Nextafter(near, math.MaxFloat64)} {
				if f != math.Trunc(f) && math.Abs(f) >= 1e-6 {
					same(t, strconv.FormatFloat(f, 'f', -1, 64), appendFloat(kept(), f, 64, true))
				}
			}
		}
	}
}

func TestDecimalsHaveTheirFullScale(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range samples / 10 {
		n, scale := decimal128.New(int64(random.Uint64())>>1, random.Uint64()).BigInt(), random.IntN(39)
		n.Rsh(n, random.UintN(128))
		want := new(big.Rat).SetFrac(n, decimal128.GetScaleMultiplier(scale).BigInt()).FloatString(scale)
		same(t, want, appendDecimal(kept(), decimal128.FromBigInt(n), scale))
	}
}

func TestMomentsAreSpelledAsByTime(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range samples / 10 {
		at := time.UnixMicro(int64(random.Uint64()) >> random.IntN(20)).UTC()
		want := at.Format("2006-01-02T15:04:05.000000000")
		if at.Year() > 9999 {
			want = "+" + want
		}
		same(t, want, appendMoment(kept(), at.Unix(), int64(at.Nanosecond()), 9))
	}
}

func TestEveryByteIsFoundAtEveryPlace(t *testing.T) {
	for size := 1; size <= 25; size++ {
		for at := range size {
			for b := range 256 {
				text, want := strings.Repeat("~", at)+string([]byte{byte(b)})+strings.Repeat(" ", size-at-1), at
				if b >= ' ' && b <= '~' && !strings.ContainsRune(`",;`, rune(b)) {
					want = size
				}
				if got := PlainBytes(text, ',', ';'); got != want {
					t.Fatalf("%q has %d plain bytes, not %d", text, want, got)
				}
			}
		}
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add("a \"long\" line\\ of größe\n\u2028 \xff\x7f")
	f.Fuzz(func(t *testing.T, text string) {
		var back string
		require.NoError(t, json.Unmarshal(AppendString(nil, text), &back))
		require.Equal(t, string(AppendValid(nil, text)), back)
	})
}
