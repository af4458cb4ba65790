package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

func parseVersion(text string) (string, error) {
	if text != "1" {
		return "", fmt.Errorf("this edge-node reads version 1, not %q: write \"version: 1\", or upgrade edge-node", text)
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseOpposite(text string) (bool, error) {
	value, err := parseBool(text)
	return !value, err
}

func parseName(text string) (string, error) {
	if len(text) > 64 || !isLabel(strings.ReplaceAll(strings.ToLower(text), ".", "-")) {
		return "", fmt.Errorf("%q is not a name: use up to 64 letters, digits, dots, dashes and underscores", text)
	}
	return text, nil
}

// oneOf reads a word from a fixed set, in any letter case.
func oneOf[T any](choices map[string]T) func(string) (T, error) {
	return func(text string) (T, error) {
		choice, ok := choices[strings.ToLower(text)]
		if !ok {
			return choice, fmt.Errorf("%q is not one of %s", text, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
		}
		return choice, nil
	}
}

func countUpTo(most int) func(string) (int, error) { return countBetween(1, most) }

func countBetween(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return n, nil
	}
}

// parseCountOrOff returns -1 for off.
func parseCountOrOff(text string) (int, error) {
	if strings.EqualFold(text, "off") {
		return -1, nil
	}
	count, err := countUpTo(maxCount)(text)
	if err != nil {
		err = fmt.Errorf("%w, nor off", err)
	}
	return count, err
}

func parseDuration(text string) (time.Duration, error) {
	const year = 365 * 24 * time.Hour
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if strings.TrimLeft(text, "0123456789. ") == "M" {
		return 0, fmt.Errorf("%q could be minutes or months: write %s for minutes, or give days as in 30d", text, compact)
	}
	d, err := time.ParseDuration(compact)
	if number, inDays := strings.CutSuffix(compact, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d < time.Millisecond || d > year {
		return 0, fmt.Errorf("%q is not a duration from 1ms to 365d: write it with a unit, as in 500ms, 30s, 5m, 1h or 7d", text)
	}
	return d, nil
}

func parseDurationOrOff(text string) (time.Duration, error) {
	if strings.EqualFold(text, "off") {
		return 0, nil
	}
	return parseDuration(text)
}

func durationFrom(least string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if shortest, _ := parseDuration(least); err == nil && d < shortest {
			return 0, fmt.Errorf("%q is too short: the least is %s", text, least)
		}
		return d, err
	}
}

func durationUpTo(most string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if longest, _ := parseDuration(most); d > longest {
			return 0, fmt.Errorf("%q is too long: the most is %s", text, most)
		}
		return d, err
	}
}

func sizeBetween(least, most string) func(string) (int64, error) {
	return func(text string) (int64, error) {
		size := bytesIn(text)
		if size < bytesIn(least) || size > bytesIn(most) {
			return 0, fmt.Errorf("%q is not a size from %s to %s: write it as in 64KiB, 10MB or 2GiB", text, least, most)
		}
		return int64(size), nil
	}
}

// bytesIn returns 0 for what is not a size.
func bytesIn(text string) float64 {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	if err != nil {
		return 0
	}
	return number * map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}[strings.ToLower(strings.TrimSpace(unit))]
}
