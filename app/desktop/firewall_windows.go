package desktop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-ole/go-ole"
	"github.com/go-ole/go-ole/oleutil"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/muster/muster/internal/wait"
)

const (
	localRules   = `SYSTEM\CurrentControlSet\Services\SharedAccess\Parameters\FirewallPolicy\FirewallRules`
	managedRules = `SOFTWARE\Policies\Microsoft\WindowsFirewall\FirewallRules`
	// mendTime is ample for netsh, once the user has let it run.
	mendTime = 10 * time.Second
)

// FirewallBlock returns the rules against this program if any applies on a present network, and otherwise nil.
func FirewallBlock() *Block {
	program, _ := os.Executable()
	isOurs := func(path string) bool {
		path, err := registry.ExpandString(path)
		return err == nil && strings.EqualFold(path, program)
	}
	managed := blockedNetworks(readRules(managedRules), isOurs)
	all := blockedNetworks(slices.Concat(readRules(localRules), readRules(managedRules)), isOurs)
	if len(all) == 0 {
		return nil
	}
	present := guardedNetworks()
	applies := func(kind string) bool { return slices.Contains(present, kind) }
	if !slices.ContainsFunc(all, applies) {
		return nil
	}
	return &Block{Networks: all, Managed: slices.ContainsFunc(managed, applies)}
}

func readRules(path string) (rules []string) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err != nil {
		return nil
	}
	defer key.Close()
	names, _ := key.ReadValueNames(0)
	for _, name := range names {
		rule, _, _ := key.GetStringValue(name) // what cannot be read is no rule
		rules = append(rules, rule)
	}
	return rules
}

// guardedNetworks returns the kinds of network that this computer is on with its firewall up, or all if it cannot tell.
func guardedNetworks() (kinds []string) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if ole.CoInitializeEx(0, ole.COINIT_MULTITHREADED) == nil {
		defer ole.CoUninitialize()
	}
	object, err := oleutil.CreateObject("HNetCfg.FwPolicy2")
	if err != nil {
		return networkKinds
	}
	defer object.Release()
	policy, err := object.QueryInterface(ole.IID_IDispatch)
	if err != nil {
		return networkKinds
	}
	defer policy.Release()
	current, err := oleutil.GetProperty(policy, "CurrentProfileTypes")
	if err != nil {
		return networkKinds
	}
	for i, kind := range networkKinds {
		up, err := oleutil.GetProperty(policy, "FirewallEnabled", int32(1)<<i)
		if current.Val&(1<<i) != 0 && (err != nil || up.Value() != false) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// MendFirewall turns the rules that block this program into ones that allow it. Windows asks the user first.
func MendFirewall(ctx context.Context) error {
	program, err := os.Executable()
	system, err2 := windows.GetSystemDirectory()
	if err = errors.Join(err, err2); err != nil {
		return err
	}
	text := windows.StringToUTF16Ptr // a path holds neither NUL nor a quotation mark
	err = windows.ShellExecute(0, text("runas"), text(filepath.Join(system, "netsh.exe")),
		text(`advfirewall firewall set rule name=all dir=in program="`+program+`" new action=allow`), nil, windows.SW_HIDE)
	if err != nil {
		return fmt.Errorf("the firewall was left as it is, because Windows did not give leave to change it: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, mendTime)
	defer cancel()
	for FirewallBlock() != nil {
		if !wait.Sleep(ctx, mendTime/50) {
			return errors.New("the rule is still there: allow Muster under Windows Security, Firewall & network protection, Allow an app through firewall")
		}
	}
	return nil
}
