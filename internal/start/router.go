package start

import "context"

// Connector gives a parent a connection to one agent, as Method.Connect does.
type Connector interface {
	Connect(ctx context.Context, route Route) (Conn, error)
}

// Router reaches each child in the way that its route names. An agent therefore need not know which method, or which
// scheduler, made the routes below it.
type Router struct {
	// Dial serves routes with Addresses, CallBack those with a CallBack, and LogIn all others.
	Dial, CallBack, LogIn Connector
}

// Connect hands a route on.
func (r Router) Connect(ctx context.Context, route Route) (Conn, error) {
	switch {
	case len(route.Addresses) > 0:
		return r.Dial.Connect(ctx, route)
	case route.CallBack != nil:
		return r.CallBack.Connect(ctx, route)
	}
	return r.LogIn.Connect(ctx, route)
}
