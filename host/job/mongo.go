package job

import (
	"cmp"
	"net/url"
	"strings"
)

// A mongoServer is the connection of a MongoDB reader or writer.
type mongoServer struct {
	connection         node
	uri                url.URL
	username, password string
}

func parseMongoServer(p node) mongoServer {
	connection := p.key("connection").required().only("put each in a job file of its own")
	connection.ignore("driver")
	hosts := each(connection.key("address").required().list(), func(n node) string {
		host := strings.TrimSpace(n.required().text())
		if strings.ContainsAny(host, "/@?#, ") {
			n.fail("must be host:port")
		}
		return host
	})
	database := connection.key("database").required().text()
	m := mongoServer{connection: connection, uri: url.URL{Scheme: "mongodb", Host: strings.Join(hosts, ","), Path: "/" + database}}
	username, password, authDB := p.key("username").text(), p.key("password").password(), connection.key("authDb").or(p.key("authDb")).text()
	if username != "" && password != "" {
		m.username, m.password = username, password
		m.uri.RawQuery = url.Values{"authSource": {cmp.Or(authDB, database)}}.Encode()
	}
	return m
}

// document returns a filter, which may be written as an object or as a string.
func (n node) document() string {
	if n.value.IsObject() {
		return n.value.Raw
	}
	return strings.TrimSpace(n.text())
}
