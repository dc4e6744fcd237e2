//! What no recording shows, since a controller that works does not ask for it.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::*;
use crate::provider::service::{Node, Service};
use crate::provider::settings::Settings;

/// Sends each request of `METHOD /path` and a body to one account, and answers with the last reply.
fn last_reply(provider: Provider, requests: &[(&str, Value)]) -> Option<Reply> {
    let known = KnownService { uid: "1".to_owned(), service: Service::standing_for("web", BTreeMap::new(), &[80]) };
    let certificates: Vec<String> = (0..60).map(|number| format!("certificate-{number}")).collect();
    let cluster = Cluster {
        services: &BTreeMap::from([("web".to_owned(), known)]),
        nodes: &[Node::any()],
        certificates: &certificates,
        settings: &Settings::default(),
        address_for: &|_| Some(Ipv4Addr::from_bits(7)),
    };
    let mut api = open(provider).unwrap();
    let replies = requests.iter().map(|(line, body)| {
        let (method, target) = line.split_once(' ').unwrap();
        api.answer(
            &Request::new(method.parse().unwrap(), &target.parse().unwrap(), body.to_string().as_bytes()),
            &cluster,
        )
    });
    replies.collect::<Vec<_>>().pop().unwrap()
}

fn get(provider: Provider, target: &str) -> Option<Reply> {
    last_reply(provider, &[(&format!("GET {target}"), Value::Null)])
}

const NETWORK: &str = "/subscriptions/0/resourceGroups/lab/providers/Microsoft.Network";

#[test]
fn an_unknown_route_gets_no_reply_and_an_unknown_object_gets_404() {
    for (provider, route, object) in [
        (Provider::Digitalocean, "/v2/firewalls".to_owned(), "/v2/load_balancers/none".to_owned()),
        (Provider::Hetzner, "/v1/floating_ips".to_owned(), "/v1/load_balancers/1".to_owned()),
        (Provider::Azure, format!("{NETWORK}/routeTables/lab"), format!("{NETWORK}/loadBalancers/none")),
    ] {
        assert!(get(provider, &route).is_none(), "{route}");
        assert_eq!(get(provider, &object).unwrap().status, 404, "{object}");
    }
}

#[test]
fn a_list_comes_in_pages_that_lead_to_each_other() {
    let page = |query: &str| get(Provider::Digitalocean, &format!("/v2/certificates?{query}")).unwrap().body;
    assert_eq!(page("")["certificates"].as_array().unwrap().len(), 20);
    assert!(page("per_page=50")["links"]["pages"]["next"].as_str().unwrap().ends_with("?page=2&per_page=50"));
    let last = page("page=2&per_page=50");
    assert_eq!(
        (&last["certificates"][0]["name"], &last["links"]["pages"]["next"]),
        (&json!("certificate-50"), &Value::Null)
    );

    let page = get(Provider::Hetzner, "/v1/certificates?per_page=500").unwrap().body;
    assert_eq!(page["certificates"].as_array().unwrap().len(), 50);
    assert_eq!(
        (&page["meta"]["pagination"]["next_page"], &page["meta"]["pagination"]["total_entries"]),
        (&json!(2), &json!(60))
    );
}

#[test]
fn hetzner_refuses_a_second_listener_on_a_port_with_its_own_code() {
    let balancer = json!({"name": "a1", "load_balancer_type": "lb11", "location": "fsn1", "labels": {"hcloud-ccm/service-uid": "1"}});
    let listener = json!({"protocol": "tcp", "listen_port": 80, "destination_port": 30080, "health_check": {"protocol": "tcp", "port": 30080}});
    let add = ("POST /v1/load_balancers/7/actions/add_service", listener);
    let reply = last_reply(Provider::Hetzner, &[("POST /v1/load_balancers", balancer), add.clone(), add]).unwrap();
    assert_eq!((reply.status, &reply.body["error"]["code"]), (409, &json!("source_port_already_used")));
}

#[test]
fn hetzner_shows_an_action_again_to_a_controller_that_polls_it() {
    let balancer = json!({"name": "a1", "load_balancer_type": "lb11", "location": "fsn1", "labels": {"hcloud-ccm/service-uid": "1"}});
    let create = ("POST /v1/load_balancers", balancer);
    let action = last_reply(Provider::Hetzner, std::slice::from_ref(&create)).unwrap().body["action"].clone();
    let poll = format!("GET /v1/actions/{}", action["id"]);
    let polled = last_reply(Provider::Hetzner, &[create, (&poll, Value::Null)]).expect("the route is simulated");
    assert_eq!((polled.status, &polled.body["action"]), (200, &action));
    assert_eq!(get(Provider::Hetzner, "/v1/actions/99").unwrap().status, 404);
}

#[test]
fn a_body_of_the_wrong_shape_is_refused_without_a_panic() {
    let azure = ["loadBalancers/a", "loadBalancers/a/backendAddressPools/b", "publicIPAddresses/a1"];
    let azure = azure.map(|path| (Provider::Azure, format!("PUT {NETWORK}/{path}")));
    let others = [(Provider::Digitalocean, "POST /v2/load_balancers"), (Provider::Hetzner, "POST /v1/load_balancers")];
    for (provider, line) in others.map(|(provider, line)| (provider, line.to_owned())).into_iter().chain(azure) {
        for body in [Value::Null, json!([1]), json!("text")] {
            assert!(last_reply(provider, &[(&line, body.clone())]).unwrap().status >= 400, "{line} {body}");
        }
    }
    for parts in [json!({"loadBalancingRules": [1]}), json!({"loadBalancingRules": [{"properties": 1}]})] {
        let line = format!("PUT {NETWORK}/loadBalancers/a");
        assert_eq!(last_reply(Provider::Azure, &[(&line, json!({"properties": parts}))]).unwrap().status, 400);
    }
}
