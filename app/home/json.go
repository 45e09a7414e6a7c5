package home

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/muster/muster/internal/atomicfile"
)

// jsonVersion is the version of the files that only Muster writes.
const jsonVersion = 1

type jsonFile interface {
	groupsFile | recentFile | preferencesFile
}

// readJSON fills file, of which version is a field.
func readJSON[F jsonFile](path string, file *F, version *int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, file); err != nil {
		return err
	}
	if *version != jsonVersion {
		return fmt.Errorf("it has version %d, and this Muster reads %d", *version, jsonVersion)
	}
	return nil
}

func writeJSON[F jsonFile](path string, file F) error {
	data, err := json.MarshalIndent(file, "", "\t")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'))
}
