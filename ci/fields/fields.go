// Prints a JSON object with a line for each Go struct that a parsed kind contains: its keys, and the type of each.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"reflect"
	"slices"
	"strings"

	certmanager "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	gateway "sigs.k8s.io/gateway-api/apis/v1"
)

var kinds = []any{
	core.Service{}, core.Pod{}, apps.Deployment{}, apps.DaemonSet{}, apps.StatefulSet{},
	networking.Ingress{}, networking.IngressClass{}, networking.NetworkPolicy{},
	gateway.GatewayClass{}, gateway.Gateway{}, gateway.ListenerSet{},
	gateway.HTTPRoute{}, gateway.GRPCRoute{}, gateway.TLSRoute{}, gateway.TCPRoute{}, gateway.UDPRoute{},
	certmanager.Certificate{}, certmanager.Issuer{}, certmanager.ClusterIssuer{},
}

// These types decode themselves, so their Go fields say nothing about their JSON.
var selfDecoding = map[string]string{
	"Duration": "string", "Time": "string", "IntOrString": "intOrString", "Quantity": "quantity",
	"FieldsV1": "any", "JSON": "any",
}

var structs = map[string]map[string]string{}

func main() {
	for _, kind := range kinds {
		describe(reflect.TypeOf(kind))
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(structs)) {
		fields, err := json.Marshal(structs[name])
		if err != nil {
			log.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%q:%s", name, fields))
	}
	fmt.Printf("{\n%s\n}\n", strings.Join(lines, ",\n"))
}

// describe names a type: "[]T" is a list, "{}T" a map, and "package.Name" a struct.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Int32, reflect.Uint16:
		return "int32"
	case reflect.Int, reflect.Int64, reflect.Uint:
		return "int64"
	case reflect.Map:
		return "{}" + describe(t.Elem())
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "string"
		}
		return "[]" + describe(t.Elem())
	case reflect.Struct:
		return describeStruct(t)
	}
	log.Fatalf("%v has no description", t)
	return ""
}

func describeStruct(t reflect.Type) string {
	if description, ok := selfDecoding[t.Name()]; ok {
		return description
	}
	name := group(t) + "." + t.Name()
	if structs[name] == nil {
		structs[name] = map[string]string{}
		addFields(t, structs[name])
	}
	return name
}

func addFields(t reflect.Type, fields map[string]string) {
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && key == "":
			addFields(field.Type, fields)
		case key == "status":
			// A status is written by a controller, which may be newer than these types.
			fields[key] = "any"
		case key != "-":
			fields[key] = describe(field.Type)
		}
	}
}

func group(t reflect.Type) string {
	path := strings.Split(t.PkgPath(), "/")
	switch folder := path[len(path)-2]; {
	case folder == "apis":
		return "gateway"
	case folder == "meta" && path[0] != "k8s.io":
		return "certmanager"
	default:
		return folder
	}
}
