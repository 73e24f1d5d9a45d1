package plugins

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/gadwall-db/gadwall/host/job/internal/config"
	"github.com/gadwall-db/gadwall/host/job/internal/gen"
	"github.com/gadwall-db/gadwall/internal/connections"
	"github.com/gadwall-db/gadwall/internal/redact"
	"github.com/gadwall-db/gadwall/mongo"
)

// A mongoServer is one connection of a MongoDB reader or writer.
type mongoServer struct {
	connection, collection config.Node
	// uri may be a connection's name. Then the database, if there is one, takes the place of its own.
	uri, database      string
	username, password string
}

// mongoConnection returns the connection, whose keys DataX has among the parameters.
func mongoConnection(p config.Node) config.Node {
	if connection := p.Key("connection"); connection.Given() || !p.Key("address").Given() {
		return connection.Required()
	}
	return p
}

func parseMongoServer(p, connection config.Node) mongoServer {
	connection.Ignore("driver")
	m := mongoServer{connection: connection, collection: connection.Key("collection").Or(connection.Key("collectionName")).Required()}
	username, password := p.Key("username").Or(p.Key("userName")).Text(), p.Key("password").Or(p.Key("userPassword")).Password()
	if username != "" && password != "" {
		m.username, m.password = username, password
	}
	database, authDB := connection.Key("database").Or(connection.Key("dbName")), connection.Key("authDb").Or(p.Key("authDb")).Text()

	var hosts []string
	addresses := connection.Key("address").Required().List()
	for _, n := range addresses {
		host := strings.TrimSpace(n.Required().Text())
		if _, named := connections.Cut(host); named && len(addresses) == 1 {
			m.uri, m.database = host, database.Text()
			return m
		} else if strings.ContainsAny(host, "/@?#, ") {
			n.Fail("must be host:port, or a connection's @name alone")
		}
		hosts = append(hosts, host)
	}
	uri := url.URL{Scheme: "mongodb", Host: strings.Join(hosts, ","), Path: "/" + database.Required().Text()}
	if m.username != "" {
		uri.RawQuery = url.Values{"authSource": {cmp.Or(authDB, database.Text())}}.Encode()
	}
	m.uri = uri.String()
	return m
}

// options returns what a call needs beside the URI, with sign after each name.
func (m mongoServer) options(sign string) []string {
	options := gen.AppendText(nil, "database"+sign, m.database)
	return gen.AppendText(gen.AppendText(options, "username"+sign, m.username), "password"+sign, m.password)
}

func (m mongoServer) remove(e *Env, filter string) error {
	switch collection := m.collection.Text(); {
	case e.DB.Rehearsal && filter == "":
		e.DB.Comment("MongoDB: drop the collection " + collection)
	case e.DB.Rehearsal:
		e.DB.Comment("MongoDB: remove from " + collection + " what matches " + filter)
	default:
		uri, err := connections.Resolve(m.uri)
		if err == nil {
			err = mongo.Remove(e.DB.Context, m.complete(uri), collection, filter)
		}
		if err != nil {
			return redact.Error(err, redact.Known(err.Error(), redact.Secrets(uri)))
		}
	}
	return nil
}

var mongoURI = regexp.MustCompile(`^([\w+]+://)(?:([^/?]*)@)?([^/?]*)/?([^?]*)\??(.*)$`)

// complete returns a URI with the job's login and database in it.
func (m mongoServer) complete(uri string) string {
	parts := mongoURI.FindStringSubmatch(uri)
	if parts == nil {
		return uri
	}
	scheme, login, hosts, database, options := parts[1], parts[2], parts[3], parts[4], parts[5]
	if m.username != "" {
		login = url.UserPassword(m.username, m.password).String()
	} else if login != "" && database != "" && m.database != "" && !strings.Contains(strings.ToLower(options), "authsource=") {
		options = strings.TrimPrefix(options+"&authSource="+database, "&") // where the connection's user is at home
	}
	return scheme + strings.TrimPrefix(login+"@", "@") + hosts + "/" + cmp.Or(url.PathEscape(m.database), database) + "?" + options
}
