package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/muster/muster/app/internal/edited"
)

// Other users of a computer can read a program's arguments, but neither its environment nor its owner's files.
const (
	passwordVariable = "MUSTER_PASSWORD"
	turnVariable     = "MUSTER_TURN"
)

// passwordFlags are the ways to give a game's password.
type passwordFlags struct{ text, file string }

func (f *passwordFlags) register(set *pflag.FlagSet) {
	set.StringVar(&f.text, "password", "", "the game's `password`; other users of this computer can see it, unlike $"+passwordVariable)
	set.StringVar(&f.file, "password-file", "", "read the game's password from the first line of this `file`")
}

func (f passwordFlags) read(env Env) (string, error) {
	switch {
	case f.text != "" && f.file != "":
		return "", errors.New("give --password or --password-file, not both")
	case f.text != "":
		return f.text, nil
	case f.file == "":
		return env.variable(passwordVariable), nil
	}
	data, err := os.ReadFile(f.file)
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	// "echo secret > file" leaves a space behind it on Windows.
	password, _, _ := strings.Cut(strings.TrimSpace(edited.Text(data)), "\n")
	if password == "" {
		return "", fmt.Errorf("--password-file: %s is empty, which would leave the game without a password", f.file)
	}
	return strings.TrimSpace(password), nil
}

func (e Env) variable(name string) string {
	if e.Getenv == nil {
		return ""
	}
	return e.Getenv(name)
}
