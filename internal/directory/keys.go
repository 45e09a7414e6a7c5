package directory

import (
	"fmt"
	"net/url"
	"slices"
)

// MaxKeys is the most bytes in a game's keys, which must fit in a LAN listing too.
const MaxKeys = 96

// CleanKeys returns keys, which are written as a URL's query, in their one canonical form.
func CleanKeys(keys string) (string, error) {
	values, err := url.ParseQuery(keys)
	if err != nil {
		return "", fmt.Errorf("keys are written as in map=island&mode=flags: %w", err)
	}
	if keys = values.Encode(); len(keys) > MaxKeys {
		return "", fmt.Errorf("keys are over the limit of %d bytes", MaxKeys)
	}
	return keys, nil
}

// HasKeys reports whether keys has every value that wanted has.
func HasKeys(keys string, wanted url.Values) bool {
	if len(wanted) == 0 {
		return true
	}
	have, _ := url.ParseQuery(keys) // what cannot be read matches nothing
	for name, values := range wanted {
		if slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(have[name], v) }) {
			return false
		}
	}
	return true
}
