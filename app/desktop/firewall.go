package desktop

import (
	"slices"
	"strings"
)

// networkKinds are Windows Firewall's profiles, in the order of their bits.
var networkKinds = []string{"domain", "private", "public"}

// A Block is what the firewall's rules hold against this program. Windows writes such rules when its prompt is
// cancelled, and they beat any rule that opens a port.
type Block struct {
	// Networks are the kinds of network on which it is kept from being reached: domain, private or public.
	Networks []string
	// Managed is set if an organisation's policy has a part in it, which no user can change.
	Managed bool
}

// blockedNetworks returns where rules in the registry's form (MS-GPFAS) keep UDP from reaching a program:
//
//	v2.10|Action=Block|Active=TRUE|Dir=In|Protocol=17|Profile=Public|App=C:\games\muster.exe|Name=Muster|
func blockedNetworks(rules []string, isOurs func(path string) bool) (networks []string) {
	for _, rule := range rules {
		fields := map[string][]string{}
		for field := range strings.SplitSeq(strings.ToLower(rule), "|") {
			key, value, _ := strings.Cut(field, "=")
			fields[key] = append(fields[key], value)
		}
		has := func(key, value string) bool { return slices.Contains(fields[key], value) }
		if !has("action", "block") || !has("active", "true") || !has("dir", "in") || fields["protocol"] != nil && !has("protocol", "17") ||
			!slices.ContainsFunc(fields["app"], isOurs) {
			continue
		}
		networks = append(networks, slices.DeleteFunc(slices.Clone(networkKinds), func(kind string) bool {
			return fields["profile"] != nil && !has("profile", kind)
		})...)
	}
	slices.Sort(networks)
	return slices.Compact(networks)
}
