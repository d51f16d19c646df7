package static

import (
	"encoding/hex"
	"math"
	"regexp"
	"testing"
)

// colour is red, green and blue in sRGB, each from 0 to 1.
type colour [3]float64

var token = regexp.MustCompile(`(?m)^  --(\w+): (?:light-dark\()?#([0-9a-f]{6})(?:, #([0-9a-f]{6})\))?;`)

// themes returns the stylesheet's colour tokens by theme and name.
func themes(t *testing.T) map[string]map[string]colour {
	css, err := files.ReadFile("style.css")
	if err != nil {
		t.Fatal(err)
	}
	light, dark := map[string]colour{}, map[string]colour{}
	for _, found := range token.FindAllStringSubmatch(string(css), -1) {
		name := found[1]
		light[name], dark[name] = parse(found[2]), parse(found[2])
		if found[3] != "" {
			dark[name] = parse(found[3])
		}
	}
	return map[string]map[string]colour{"light": light, "dark": dark}
}

func parse(digits string) colour {
	b, _ := hex.DecodeString(digits) // the pattern lets only hex digits through
	return colour{float64(b[0]) / 255, float64(b[1]) / 255, float64(b[2]) / 255}
}

// tint mixes as the stylesheet's --tint does.
func tint(tone, card colour) (mixed colour) {
	for i := range mixed {
		mixed[i] = 0.09*tone[i] + 0.91*card[i]
	}
	return mixed
}

// contrast is the ratio that WCAG 2 defines.
func contrast(a, b colour) float64 {
	x, y := a.luminance()+0.05, b.luminance()+0.05
	return max(x, y) / min(x, y)
}

func (c colour) luminance() (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if c[i] <= 0.04045 {
			sum += weight * c[i] / 12.92
		} else {
			sum += weight * math.Pow((c[i]+0.055)/1.055, 2.4)
		}
	}
	return sum
}

func TestTheColourTokensHaveTheContrastOfWCAGLevelAA(t *testing.T) {
	const forText, forControls = 4.5, 3.0
	for theme, tokens := range themes(t) {
		of := func(name string) colour {
			c, ok := tokens[name]
			if !ok {
				t.Fatalf("the stylesheet has no colour --%s", name)
			}
			return c
		}
		want := func(least float64, what string, a, b colour) {
			if got := contrast(a, b); got < least {
				t.Errorf("in the %s theme, %s has a contrast of %.2f, want %.1f", theme, what, got, least)
			}
		}
		tones := []string{"muted", "accent", "good", "warn", "bad"}
		for _, ink := range append([]string{"text"}, tones...) {
			for _, ground := range []string{"page", "card", "sunk"} {
				want(forText, ink+" on "+ground, of(ink), of(ground))
			}
			for _, tone := range tones {
				want(forText, ink+" on the tint of "+tone, of(ink), tint(of(tone), of("card")))
			}
		}
		want(forText, "a primary button", colour{1, 1, 1}, of("filled"))
		for _, ground := range []string{"page", "card"} {
			want(forControls, "a field's border on "+ground, of("field"), of(ground))
		}
	}
}
