//go:build !race

package share_test

const raceDetector = false
