package desktop

import (
	"slices"
	"strings"
	"testing"
)

const cancelled = `v2.10|Action=Block|Active=TRUE|Dir=In|Protocol=17|Profile=Public|App=C:\Games\muster.exe|Name=Muster|Desc=Muster|`

func isOurs(path string) bool { return strings.EqualFold(path, `c:\games\Muster.exe`) }

func TestOnlyActiveRulesAgainstThisProgramsIncomingUDPCount(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"", "", "public"}, {"Protocol=17|", "", "public"}, {"Profile=Public|", "", "domain private public"},
		{"Profile=Public", "Profile=Public|Profile=Private", "private public"},
		{"Block", "Allow", ""}, {"TRUE", "FALSE", ""}, {"Dir=In", "Dir=Out", ""}, {"=17", "=6", ""}, {"Games", "Other", ""},
		{`App=C:\Games\muster.exe|`, "", ""},
	} {
		rule := strings.Replace(cancelled, c.old, c.new, 1)
		if got := strings.Join(blockedNetworks([]string{rule, rule}, isOurs), " "); got != c.want {
			t.Errorf("%s blocks %q", rule, got)
		}
	}
}

func FuzzFirewallRule(f *testing.F) {
	f.Add(cancelled)
	f.Fuzz(func(t *testing.T, rule string) {
		for _, kind := range blockedNetworks([]string{rule}, isOurs) {
			if !slices.Contains(networkKinds, kind) {
				t.Errorf("there is no network of kind %q", kind)
			}
		}
	})
}
