//go:build games

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

const (
	openTTDConfig    = "[network]\nserver_game_type = local\nuse_relay_service = never\n[misc]\nresolution = 640,480\n[version]\nini_version = 2\n"
	armagetronConfig = "FIRST_USE 0\nLANGUAGE_FIRST American English\nFULLSCREEN 0\nPLAYER_1 Guest\nSOUND_QUALITY 0\n"
	// teeworldsFilters unfolds the list of servers.
	teeworldsFilters = `{"settings": {"filters": [0, 0]}, "filter": [{"All": {"type": 1, "settings": {"filter_hash": 2060, "filter_ping": 999, "filter_country": -1}}}]}`
	// teeworldsConfig replaces the address that is tried when no server is chosen, which would be the share's.
	teeworldsConfig = "gfx_fullscreen 0\ngfx_screen_width 160\ngfx_screen_height 120\ngfx_high_detail 0\ngfx_texture_quality 0\ngfx_limitfps 1\ngfx_maxfps 30\ngfx_vsync 0\nsnd_enable 0\n" +
		"cl_cpu_throttle 100\ncl_show_welcome 0\ncl_show_menu_map 0\ncl_skip_start_menu 1\nui_browser_page 6\nui_server_address_lan 127.0.0.1:9\n"
	luantiConfig = "video_driver = null\nfps_max = 5\nfps_max_unfocused = 5\nviewing_range = 20\nenable_sound = false\nenable_shaders = false\nmg_name = singlenode\n"
	cube2Config  = "maxfps 10\nsound 0\nfullscreen 0\nscr_w 640\nscr_h 480\nautoupdateservers 0\n"
)

// realGames are Debian's. The first guest joins by address, and the second, where the game can, by its LAN list.
var realGames = []realGame{
	{
		preset: "armagetron", program: "armagetronad-dedicated", guests: 2, display: true,
		server: "armagetronad-dedicated.real --datadir /usr/share/games/armagetronad --configdir /etc/armagetronad --userdatadir .",
		ready:  "Bound socket", joined: "entered the game",
		files: map[string]string{".armagetronad/var/user.cfg": armagetronConfig},
		byAddress: func(g guest) {
			g.armagetronMenu()
			g.keys("Up Up Return")
			g.input("type " + g.server.Addr().String())
			g.keys("Down Down Return")
		},
		bySearch: func(g guest) {
			g.armagetronMenu()
			g.keys("Down Return sleep 5 Down Return")
		},
	},
	{
		preset: "bzflag", program: "bzfs", guests: 1, display: true, server: "bzfs -d -d", ready: "listening on", joined: "has joined",
		byAddress: func(g guest) {
			// This version's list stays empty on a real LAN too, though it reads the answer. So the test sends its search.
			g.searchIsAnswered("\x00\x02\x04\x04\x00\x00", "BZFS")
			g.start("bzflag -window 320x240 -mute -nolist Bob@" + g.server.String())
		},
	},
	{
		preset: "chocolate-doom", program: "chocolate-server", guests: 2, server: "chocolate-server -privateserver",
		clientsPrint: " of 2 (2 nodes)",
		byAddress:    func(g guest) { g.launch(doomOptions) },
		bySearch:     func(g guest) { g.start("chocolate-doom -autojoin " + doomOptions) },
	},
	{
		preset: "cube2", program: "cube2_server", guests: 2, display: true, server: "/usr/lib/cube2/cube2_server -mlocalhost",
		ready: "waiting for clients", joined: "client connected",
		files:     map[string]string{".cube2/init.cfg": cube2Config, ".cube2/autoexec.cfg": cube2Config + "searchlan 1\nsleep 1 [showgui servers]\n"},
		byAddress: func(g guest) { g.launch("") },
		bySearch: func(g guest) {
			g.start("cube2").prints("init: mainloop")
			g.input("sleep 5 mousemove_relative 0 20")
			g.untilJoined("mousemove_relative 0 1 sleep 0.3 click 1")
		},
	},
	{
		preset: "dosbox", program: "dosbox", guests: 2, server: "dosbox", ready: "IPXSERVER: Connect from", joined: "IPXSERVER: Connect from 127.",
		files:        map[string]string{"dosbox.conf": "[cpu]\ncycles = 300\n[mixer]\nnosound = true\n[ipx]\nipx = true\n[autoexec]\nipxnet startserver\n"},
		clientsPrint: "IPX: Connected to server",
		byAddress: func(g guest) {
			g.files = map[string]string{"dosbox.conf": "[cpu]\ncycles = 300\n[mixer]\nnosound = true\n"}
			g.launch("")
		},
	},
	{
		preset: "freeciv", program: "freeciv-server", guests: 5, display: true, unprivileged: true, server: "freeciv-server",
		ready: "Now accepting new client connections", joined: "has connected from",
		byAddress: func(g guest) { g.launch("--Plugin none --name " + g.name) },
		bySearch: func(g guest) {
			g.start("freeciv-gtk3.22 --Plugin none --port 9 --name " + g.name)
			g.untilJoined("sleep 2 mousemove 430 317 click 1 sleep 2 mousemove 140 104 click --repeat 2 1") // Connect to Network Game, the server
		},
	},
	{
		preset: "luanti", program: "minetestserver", guests: 5, display: true,
		server: "/usr/lib/minetest/minetestserver --world world --gameid minetest", ready: "listening on", joined: "joins game",
		files:     map[string]string{".minetest/minetest.conf": luantiConfig},
		byAddress: func(g guest) { g.launch("--name " + g.name) },
	},
	{
		preset: "openttd", program: "openttd", guests: 2, display: true, server: "openttd -D -c ./openttd.cfg -x",
		ready: "Map generated", joined: "has joined the game (Client",
		files: map[string]string{"openttd.cfg": openTTDConfig, "private.cfg": "[network]\nclient_name = Guest\n"},
		byAddress: func(g guest) {
			g.wrapper = openTTDWrapper
			g.launch("-v null:ticks=100000000 -s null -m null -c ./openttd.cfg -x")
		},
		bySearch: func(g guest) {
			g.start("openttd -v sdl -s null -m null -c ./openttd.cfg -x")
			g.input("search --sync --onlyvisible --name OpenTTD")
			g.untilJoined(click(398, 187) + click(190, 462) + click(100, 63) + click(460, 438)) // Multiplayer, Search LAN, the server, Join
		},
	},
	{
		preset: "pioneers", program: "pioneers-server-console", guests: 2, server: "pioneers-server-console -g Default -P 2 --debug",
		ready: "Preparing game", joined: "<-- start",
		byAddress: func(g guest) {
			g.start(fmt.Sprintf("pioneersai -t 50 -n %s -s %v -p %d", g.name, g.server.Addr(), g.server.Port()))
		},
		then: "rolled",
	},
	{
		preset: "teeworlds", program: "teeworlds-server", guests: 5, display: true, server: "teeworlds-server", ready: "version 0.7", joined: "has entered the game",
		files: map[string]string{
			"autoexec.cfg": "sv_register 0\n", ".local/share/teeworlds/settings07.cfg": teeworldsConfig, ".local/share/teeworlds/ui_settings.json": teeworldsFilters,
		},
		byAddress: func(g guest) {
			if len(*g.clients) == 0 {
				g.launch("")
				return
			}
			// Beside other clients, its first frame can outlast the game's timeout. So it connects after drawing that.
			g.client([]string{"teeworlds", "ui_server_address_lan " + g.server.String()}).prints("saving addresses")
			g.untilJoined("sleep 3 key Return")
		},
		bySearch: func(g guest) {
			g.start("teeworlds").prints("initialisation finished")
			g.keys(strings.Repeat("Down ", 20) + "Return") // Down does nothing until the server is listed.
		},
	},
	{
		// It has no preset, and is shared under its program's name.
		program: "tetrinet-server", guests: 2, server: "tetrinet-server", clientsPrint: "playerjoin",
		byAddress: func(g guest) {
			g.wrapper = []string{"env", "TERM=xterm", "LINES=60", "COLUMNS=100"}
			g.start(fmt.Sprintf("tetrinet-client -log /dev/stderr %s %v", g.name, g.server.Addr()))
		},
	},
}

func (g guest) armagetronMenu() {
	g.start("armagetronad -w")
	g.input("search --sync --onlyvisible --name Armagetron")
	g.keys("sleep 20 Return Return") // The title goes by itself.
}

func click(x, y int) string {
	return fmt.Sprintf("mousemove %d %d sleep 0.5 mousedown 1 sleep 0.4 mouseup 1 sleep 0.6 ", x, y)
}

func (g guest) searchIsAnswered(search, answer string) {
	conn, err := g.host.ListenUDP("0.0.0.0:0")
	check(g.t, err)
	defer conn.Close()
	g.until("an answer to the search", func() bool {
		_, _ = conn.WriteTo([]byte(search), &net.UDPAddr{IP: net.IPv4bcast, Port: int(g.server.Port())})
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		buf := make([]byte, 1500)
		n, from, _ := conn.ReadFromUDPAddrPort(buf)
		return from.Port() == g.server.Port() && from.Addr().IsLoopback() && strings.Contains(string(buf[:n]), answer)
	})
}

// TestDebiansGames is `make test-games`. The games take turns, as their clients draw in software.
func TestDebiansGames(t *testing.T) {
	for _, game := range realGames {
		t.Run(game.program, game.play)
	}
}
