package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/lab/natlab"
)

// programs is the folder with the windowless muster and musterd under test.
var programs = os.Getenv("MUSTER_PROGRAMS")

func TestMain(m *testing.M) {
	if programs != "" || natlab.Available() != nil {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "muster-e2e")
	if err == nil {
		err = build(dir)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build the programs:", err)
	} else {
		programs = dir
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func build(dir string) error {
	cmd := exec.Command("go", "build", "-o", dir+string(filepath.Separator), "..", "../cmd/musterd")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}
