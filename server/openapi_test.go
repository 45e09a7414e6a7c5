package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/internal/directory"
)

type schema struct {
	Ref           string `json:"$ref"`
	Type, Pattern string
	Enum          []string
	Required      []string
	Properties    map[string]schema
	Items         *schema
	AllOf         []schema
}

type operation struct {
	OperationID string
	RequestBody struct{ Content content }
	Responses   map[string]struct{ Content content }
}

type content map[string]struct{ Schema schema }

type description struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct{ Schemas map[string]schema }
	operations map[string]operation // by method and path
}

func (w *world) description() description {
	d := description{operations: map[string]operation{}}
	w.check(json.Unmarshal([]byte(w.get(w.home(), "/v1/openapi.json").body), &d))
	for path, methods := range d.Paths {
		for method, text := range methods {
			if method != "parameters" {
				var o operation
				w.check(json.Unmarshal(text, &o))
				d.operations[strings.ToUpper(method)+" "+path] = o
			}
		}
	}
	return d
}

func (d description) resolve(s schema) schema {
	if name, ok := strings.CutPrefix(s.Ref, "#/components/schemas/"); ok {
		s = d.Components.Schemas[name]
	}
	if len(s.AllOf) == 0 {
		return s
	}
	all := schema{Type: "object", Properties: map[string]schema{}}
	for _, part := range s.AllOf {
		maps.Copy(all.Properties, d.resolve(part).Properties)
		all.Required = append(all.Required, d.resolve(part).Required...)
	}
	return all
}

// validate is stricter than JSON Schema: a field that is not described is a fault.
func (d description) validate(t *testing.T, at string, s schema, text json.RawMessage) {
	t.Helper()
	var err error
	switch s = d.resolve(s); s.Type {
	case "object":
		var fields map[string]json.RawMessage
		err = json.Unmarshal(text, &fields)
		for _, name := range s.Required {
			if fields[name] == nil {
				t.Errorf("%s lacks %s", at, name)
			}
		}
		for name, value := range fields {
			if s.Properties != nil {
				d.validate(t, at+"."+name, s.Properties[name], value)
			}
		}
	case "array":
		var items []json.RawMessage
		err = json.Unmarshal(text, &items)
		for _, item := range items {
			d.validate(t, at+"[]", *s.Items, item)
		}
	case "string":
		var v string
		if err = json.Unmarshal(text, &v); !regexp.MustCompile(s.Pattern).MatchString(v) || s.Enum != nil && !slices.Contains(s.Enum, v) {
			t.Errorf("%s may not be %q", at, v)
		}
	case "integer":
		err = json.Unmarshal(text, new(uint64))
	case "boolean":
		err = json.Unmarshal(text, new(bool))
	default:
		t.Errorf("%s is not described", at)
	}
	if err != nil || string(text) == "null" {
		t.Errorf("%s is %s, which is no %s", at, text, s.Type)
	}
}

func TestOpenAPINamesEveryRouteAndField(t *testing.T) {
	simulate(t, func(w *world) {
		d, names := w.description(), map[string]string{}
		for route, o := range d.operations {
			names[route] = o.OperationID
		}
		if want := w.server.Operations(); !maps.Equal(names, want) {
			w.Errorf("it describes %v, and the server has %v", names, want)
		}
		for _, goType := range []reflect.Type{
			reflect.TypeFor[directory.Game](), reflect.TypeFor[directory.Entry](), reflect.TypeFor[directory.Claim](),
			reflect.TypeFor[directory.Lease](), reflect.TypeFor[directory.Found](), reflect.TypeFor[directory.Services](),
			reflect.TypeFor[directory.Relay](), reflect.TypeFor[directory.Page](), reflect.TypeFor[directory.Signal](),
			reflect.TypeFor[directory.Problem](),
		} {
			var fields []string
			for _, f := range reflect.VisibleFields(goType) {
				if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
					fields = append(fields, name)
				}
			}
			if goType.Name() == "Entry" {
				fields = append(fields, "game") // in Go, the embedded Game hides its own field of that name
			}
			slices.Sort(fields)
			if got := slices.Sorted(maps.Keys(d.resolve(d.Components.Schemas[goType.Name()]).Properties)); !slices.Equal(got, fields) {
				w.Errorf("%s is described with %v, and has %v", goType.Name(), got, fields)
			}
		}
	})
}

// claim returns the headers and body of a registration.
func claim(a directory.Authority, g directory.Game, inbox directory.Address) (authorization, body string) {
	text, _ := json.Marshal(directory.Claim{Game: g, Inbox: inbox, Revision: 1})
	return "Muster " + a.Sign(directory.PurposeRegister, text).String(), string(text)
}

func request(method, path, authorization, body string) string {
	return fmt.Sprintf("%s %s HTTP/1.1\nHost: muster.example\nAuthorization: %s\nContent-Length: %d\n\n%s", method, path, authorization, len(body), body)
}

func TestEveryAnswerInOpenAPICanBeHadAndMatchesItsSchema(t *testing.T) {
	simulate(t, func(w *world) {
		d, pc, listener := w.description(), w.home(), w.client()
		listener.Listen()
		old, other := directory.NewAuthority(newKey()), directory.NewAuthority(newKey())
		a, g := old.Revoke(), game("a")
		g.Public = true
		own, absent := "/v1/games/"+a.Lobby().String(), "/v1/games/"+other.Lobby().String()
		good, body := claim(a, g, listener.Address())
		stale, _ := claim(old, g, listener.Address())
		foreign, _ := claim(other, g, listener.Address())
		remove := func(a directory.Authority) string {
			return "Muster " + a.Sign(directory.PurposeRemove, []byte("2")).String()
		}
		signal, inbox := `{"from":"AAAAAAAAAAAAAAAAAAAAAA","data":"aGk="}`, "/v1/inboxes/"+listener.Address().String()

		secret, stream := "B"+strings.Repeat("A", 42), w.dial(pc)
		defer stream.Close()
		fmt.Fprint(stream, strings.ReplaceAll(request("GET", "/v1/relay", "Bearer "+secret, ""), "\n", "\r\n"))

		routes := map[string]string{}
		for route, o := range d.operations {
			routes[o.OperationID] = route
		}
		seen := map[string]bool{}
		for _, c := range []struct {
			operation, path, authorization, body string
			status                               int
		}{
			{"health", "/healthz", "", "", 200}, {"metrics", "/metrics", "", "", 200},
			{"openapi", "/v1/openapi.json", "", "", 200}, {"services", "/v1/services", "", "", 200},
			{"list", "/v1/games", "", "", 200},
			{"register", own, good, body, 200}, {"register", own, good, "{", 400}, {"register", own, foreign, body, 401},
			{"register", own, good, strings.Replace(body, "Title", "Other", 1), 401},
			{"register", own, stale, body, 403}, {"register", absent, foreign, body, 409},
			{"list", "/v1/games?app=test&search=title&sort=newest&offset=0&limit=100", "", "", 200}, {"list", "/v1/games?limit=101", "", "", 400},
			{"lookup", "/v1/lookup?app=test&id=a", "", "", 200}, {"lookup", "/v1/lookup?id=a", "", "", 400}, {"lookup", "/v1/lookup?app=test&id=b", "", "", 404},
			{"get", own, "", "", 200}, {"get", own + "x", "", "", 400}, {"get", absent, "", "", 404},
			{"signal_host", own + "/signals", "", signal, 204}, {"signal_host", own + "/signals", "", "{}", 400}, {"signal_host", absent + "/signals", "", signal, 404},
			{"signal", inbox, "", signal, 204}, {"signal", inbox + "x", "", signal, 400}, {"signal", "/v1/inboxes/" + directory.Address{}.String(), "", signal, 404},
			{"listen", "/v1/inbox", "Bearer " + strings.Repeat("A", 43), "", 200}, {"listen", "/v1/inbox", "Bearer short", "", 401},
			{"relay", "/v1/relay", "Bearer " + strings.Repeat("A", 43), "", 200}, {"relay", "/v1/relay", "", "", 401},
			{"relay", "/v1/relay", "\nUpgrade: websocket\nConnection: Upgrade\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: " + strings.Repeat("A", 22) + "==", "", 101},
			{"relay_post", "/v1/relay", "Bearer " + secret, "\x40\x00\x00\x00", 204}, {"relay_post", "/v1/relay", "Bearer C" + strings.Repeat("A", 42), "", 404},
			{"remove", own, remove(a), "", 400}, {"remove", own + "?revision=3", remove(a), "", 401},
			{"remove", own + "?revision=2", remove(old), "", 403}, {"remove", own + "?revision=2", remove(a), "", 204},
			{"register", own, good, body, 403}, // a replay does not bring it back
		} {
			o := d.operations[routes[c.operation]]
			method, _, _ := strings.Cut(routes[c.operation], " ")
			got := w.raw(pc, request(method, c.path, c.authorization, c.body))
			at := c.operation + " " + strconv.Itoa(c.status)
			response, described := o.Responses[strconv.Itoa(c.status)]
			mediaType, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
			media, known := response.Content[mediaType]
			if seen[at] = true; got.status != c.status || !described || known == (c.status == 204 || c.status == 101) {
				w.Errorf("%s: got %d %s %s; described: %t", at, got.status, mediaType, got.body, described)
			} else if mediaType == "application/json" {
				d.validate(w.T, at, media.Schema, json.RawMessage(got.body))
			}
			if _, binary := o.RequestBody.Content["application/octet-stream"]; !binary && c.body != "" && c.status < 300 {
				d.validate(w.T, at+" request", o.RequestBody.Content["application/json"].Schema, json.RawMessage(c.body))
			}
		}
		for _, o := range d.operations {
			for status := range o.Responses {
				if at := o.OperationID + " " + status; status != "default" && !seen[at] {
					w.Errorf("%s is described, and no request here gets it", at)
				}
			}
		}
	})
}
