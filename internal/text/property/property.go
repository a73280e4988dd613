// Package property reads the settings of catalogs and stores, which go by Iceberg's names, such as "s3.endpoint".
package property

import (
	"maps"
	"strings"
)

// Map holds properties by name.
type Map map[string]string

// First returns the value of the first key that has one, without the spaces around it.
func (p Map) First(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(p[key]); value != "" {
			return value
		}
	}
	return ""
}

// True reports whether a key is set to true.
func (p Map) True(key string) bool { return strings.EqualFold(p.First(key), "true") }

// Merge returns a new map in which later layers override earlier ones.
func Merge(layers ...map[string]string) Map {
	merged := Map{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}
