//! Asking the API server who may do what. Reviews are created, but store nothing.

use http::Method;
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SubjectAccessReview, SubjectAccessReviewSpec,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::RequiredAccess;
use super::{Kube, KubeError, decode};

impl Kube {
    /// Whether this user, in these groups, may do this: by any grant, under any name.
    pub async fn may(
        &self,
        user: &str,
        groups: &[String],
        action: ResourceAttributes,
    ) -> Result<bool, KubeError> {
        let spec = SubjectAccessReviewSpec {
            user: Some(user.to_owned()),
            groups: Some(groups.to_vec()),
            resource_attributes: Some(action),
            ..SubjectAccessReviewSpec::default()
        };
        let review = self.review(SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    pub(super) async fn caller_may(&self, action: ResourceAttributes) -> Result<bool, KubeError> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(action);
        Ok(self.review(review).await?.status.is_some_and(|status| status.allowed))
    }

    /// Who the API server takes the caller for. It needs no grant.
    pub async fn caller(&self) -> Result<UserInfo, KubeError> {
        let review = self.review(SelfSubjectReview::default()).await?;
        Ok(review.status.and_then(|status| status.user_info).unwrap_or_default())
    }

    async fn review<T: k8s_openapi::Resource + Serialize + DeserializeOwned>(
        &self,
        review: T,
    ) -> Result<T, KubeError> {
        let needed = RequiredAccess { verb: "create", resource: T::URL_PATH_SEGMENT, namespace: None };
        let path = format!("/apis/{}/{}", T::API_VERSION, T::URL_PATH_SEGMENT);
        let body = serde_json::json!(review).to_string().into_bytes();
        decode(&self.transport.send(Method::POST, &path, body, needed).await?, needed)
    }
}
