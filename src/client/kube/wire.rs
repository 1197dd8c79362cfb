//! Connections to the API server.
//!
//! kube's own client opens one for each concurrent request, and leaves Nagle's algorithm on, which can stall a new
//! one for 40 ms. Here requests share one by HTTP/2, as kubectl's do, and only an upgrade has its own.

use std::sync::Arc;
use std::time::Duration;

use http::Request;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tokio::sync::OnceCell;
use tower::{BoxError, ServiceBuilder};

/// A connection that has died silently, as when a laptop has slept, is found out by a ping.
const PING: Duration = Duration::from_secs(10);

/// Through a proxy it is kube's own client, which knows the kinds of proxy.
pub fn client(mut config: kube::Config) -> Result<kube::Client, BoxError> {
    // kube would repeat writes too, and for minutes.
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return Ok(config.try_into()?);
    }
    let (tls, mut tcp) = (config.rustls_client_config()?, HttpConnector::new());
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let name = config.tls_server_name.clone().map(TryInto::try_into).transpose()?;
    let https = || {
        let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        match name.clone() {
            Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
            None => builder,
        }
    };
    let mut pool = Client::builder(TokioExecutor::new());
    pool.timer(TokioTimer::new()).http2_keep_alive_interval(PING).http2_keep_alive_timeout(PING);
    let shared = pool.build(https().enable_all_versions().wrap_connector(tcp.clone()));

    let upgrades = pool.build(https().enable_http1().wrap_connector(tcp));

    let first = Arc::new(OnceCell::new());
    let send = tower::service_fn(move |mut request: Request<Body>| {
        let (mut connection, first) = (capture_connection(&mut request), Arc::clone(&first));
        let is_upgrade = request.headers().contains_key(http::header::UPGRADE);
        let mut response = if is_upgrade { upgrades.request(request) } else { shared.request(request) };
        async move {
            // Until one connection has shown that it can be shared, each request would open another.
            let mut early = None;
            let connect = async || {
                tokio::select! {
                    outcome = &mut response => early = Some(outcome),
                    _ = connection.wait_for_connection_metadata() => {}
                }
            };
            first.get_or_init(connect).await;
            Ok::<_, BoxError>(if let Some(outcome) = early { outcome? } else { response.await? })
        }
    });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(send);
    Ok(kube::Client::new(service, config.default_namespace))
}
