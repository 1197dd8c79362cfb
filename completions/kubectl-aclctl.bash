_kubectl__aclctl() {
    local i cur prev opts cmd
    COMPREPLY=()
    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
        cur="$2"
    else
        cur="${COMP_WORDS[COMP_CWORD]}"
    fi
    prev="$3"
    cmd=""
    opts=""

    for i in "${COMP_WORDS[@]:0:COMP_CWORD}"
    do
        case "${cmd},${i}" in
            ",$1")
                cmd="kubectl__aclctl"
                ;;
            kubectl__aclctl,completion)
                cmd="kubectl__aclctl__subcmd__completion"
                ;;
            kubectl__aclctl,doctor)
                cmd="kubectl__aclctl__subcmd__doctor"
                ;;
            kubectl__aclctl,explain)
                cmd="kubectl__aclctl__subcmd__explain"
                ;;
            kubectl__aclctl,help)
                cmd="kubectl__aclctl__subcmd__help"
                ;;
            kubectl__aclctl,history)
                cmd="kubectl__aclctl__subcmd__history"
                ;;
            kubectl__aclctl,manifest)
                cmd="kubectl__aclctl__subcmd__manifest"
                ;;
            kubectl__aclctl,repair)
                cmd="kubectl__aclctl__subcmd__repair"
                ;;
            kubectl__aclctl,snapshot)
                cmd="kubectl__aclctl__subcmd__snapshot"
                ;;
            kubectl__aclctl,undo)
                cmd="kubectl__aclctl__subcmd__undo"
                ;;
            kubectl__aclctl,version)
                cmd="kubectl__aclctl__subcmd__version"
                ;;
            kubectl__aclctl__subcmd__help,completion)
                cmd="kubectl__aclctl__subcmd__help__subcmd__completion"
                ;;
            kubectl__aclctl__subcmd__help,doctor)
                cmd="kubectl__aclctl__subcmd__help__subcmd__doctor"
                ;;
            kubectl__aclctl__subcmd__help,explain)
                cmd="kubectl__aclctl__subcmd__help__subcmd__explain"
                ;;
            kubectl__aclctl__subcmd__help,help)
                cmd="kubectl__aclctl__subcmd__help__subcmd__help"
                ;;
            kubectl__aclctl__subcmd__help,history)
                cmd="kubectl__aclctl__subcmd__help__subcmd__history"
                ;;
            kubectl__aclctl__subcmd__help,manifest)
                cmd="kubectl__aclctl__subcmd__help__subcmd__manifest"
                ;;
            kubectl__aclctl__subcmd__help,repair)
                cmd="kubectl__aclctl__subcmd__help__subcmd__repair"
                ;;
            kubectl__aclctl__subcmd__help,snapshot)
                cmd="kubectl__aclctl__subcmd__help__subcmd__snapshot"
                ;;
            kubectl__aclctl__subcmd__help,undo)
                cmd="kubectl__aclctl__subcmd__help__subcmd__undo"
                ;;
            kubectl__aclctl__subcmd__help,version)
                cmd="kubectl__aclctl__subcmd__help__subcmd__version"
                ;;
            kubectl__aclctl__subcmd__help__subcmd__manifest,consul-policy)
                cmd="kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__consul__subcmd__policy"
                ;;
            kubectl__aclctl__subcmd__help__subcmd__manifest,cronjob)
                cmd="kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__cronjob"
                ;;
            kubectl__aclctl__subcmd__help__subcmd__manifest,rbac)
                cmd="kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__rbac"
                ;;
            kubectl__aclctl__subcmd__manifest,consul-policy)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__consul__subcmd__policy"
                ;;
            kubectl__aclctl__subcmd__manifest,cronjob)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__cronjob"
                ;;
            kubectl__aclctl__subcmd__manifest,help)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__help"
                ;;
            kubectl__aclctl__subcmd__manifest,rbac)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__rbac"
                ;;
            kubectl__aclctl__subcmd__manifest__subcmd__help,consul-policy)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__consul__subcmd__policy"
                ;;
            kubectl__aclctl__subcmd__manifest__subcmd__help,cronjob)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__cronjob"
                ;;
            kubectl__aclctl__subcmd__manifest__subcmd__help,help)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__help"
                ;;
            kubectl__aclctl__subcmd__manifest__subcmd__help,rbac)
                cmd="kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__rbac"
                ;;
            *)
                ;;
        esac
    done

    case "${cmd}" in
        kubectl__aclctl)
            opts="-n -A -o -v -s -h -V --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help --version doctor repair history undo snapshot explain manifest completion version help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 1 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__completion)
            opts="-n -A -o -v -s -h --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help bash zsh fish powershell"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__doctor)
            opts="-f -R -n -A -o -v -s -h --demo --from --filename --base --wait --show-passed --recursive --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --from)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --filename)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -f)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --base)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --wait)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__explain)
            opts="-n -A -o -v -s -h --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help)
            opts="doctor repair history undo snapshot explain manifest completion version help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__completion)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__doctor)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__explain)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__help)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__history)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__manifest)
            opts="rbac consul-policy cronjob"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__consul__subcmd__policy)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__cronjob)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__manifest__subcmd__rbac)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__repair)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__snapshot)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__undo)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__help__subcmd__version)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__history)
            opts="-n -A -o -v -s -h --record --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --record)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest)
            opts="-n -A -o -v -s -h --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help rbac consul-policy cronjob help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__consul__subcmd__policy)
            opts="-n -A -o -v -s -h --repair --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__cronjob)
            opts="-n -A -o -v -s -h --image --role --schedule --consul-token-secret --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --image)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --role)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --schedule)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-secret)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__help)
            opts="rbac consul-policy cronjob help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__consul__subcmd__policy)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__cronjob)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__help)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__help__subcmd__rbac)
            opts=""
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 4 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__manifest__subcmd__rbac)
            opts="-n -A -o -v -s -h --repair --name --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 3 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__repair)
            opts="-y -n -A -o -v -s -h --yes --allow --peering-token-file --peering-external-address --dry-run --record --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --allow)
                    COMPREPLY=($(compgen -W "consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --peering-token-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --peering-external-address)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --dry-run)
                    COMPREPLY=($(compgen -W "none client server" -- "${cur}"))
                    return 0
                    ;;
                --record)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__snapshot)
            opts="-n -A -o -v -s -h --quotes --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__undo)
            opts="-y -n -A -o -v -s -h --yes --allow --dry-run --record --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --allow)
                    COMPREPLY=($(compgen -W "consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --dry-run)
                    COMPREPLY=($(compgen -W "none client server" -- "${cur}"))
                    return 0
                    ;;
                --record)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
        kubectl__aclctl__subcmd__version)
            opts="-n -A -o -v -s -h --client --namespace --all-namespaces --subject --only --skip --ignore-file --observe --prove --consul-token-file --consul-ca-file --output --fail-on --v --kubeconfig --context --all-contexts --request-timeout --as --as-group --as-user-extra --as-uid --cluster --user --server --token --certificate-authority --client-certificate --client-key --tls-server-name --insecure-skip-tls-verify --username --password --match-server-version --warnings-as-errors --kuberc --cache-dir --disable-compression --help"
            if [[ ${cur} == -* || ${COMP_CWORD} -eq 2 ]] ; then
                COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
                return 0
            fi
            case "${prev}" in
                --namespace)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -n)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --all-namespaces)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                -A)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --subject)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --only)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --skip)
                    COMPREPLY=($(compgen -W "consul acl helm peering ordering kubeadm consul/split consul/server-down consul/certificate-expired consul/certificate-mismatch consul/certificate-expiring consul/quorum-lost consul/gossip-key-mismatch consul/server-not-voting consul/peer-dead consul/client-stranded consul/component-down consul/upgrade-servers-removed consul/upgrade-renamed consul/upgrade-datacenter consul/upgrade-gossip-key consul/upgrade-quorum consul/upgrade-tls consul/upgrade-downgrade consul/upgrade-token-persistence acl/reset-unfinished acl/no-leader acl/disabled-on-server acl/legacy-mode acl/init-job-failed acl/init-job-running acl/init-job-deferred acl/bootstrap-token-missing acl/bootstrap-token-invalid acl/replication-broken acl/agent-policy-weak acl/agent-policy-missing acl/server-token-missing acl/server-token-invalid acl/server-token-weak acl/server-token-failing acl/server-token-unknown acl/component-token-missing acl/component-token-invalid acl/component-login-broken acl/login-denied acl/client-token-missing acl/client-token-invalid acl/client-token-weak acl/login-token-gone acl/token-not-persisted acl/server-without-own-token acl/default-token-manages acl/node-id-conflict acl/server-tokens-surplus acl/login-tokens-orphaned helm/release-failed helm/release-pending helm/leftovers peering/unavailable peering/controller-absent peering/deletion-stuck peering/spec-invalid peering/name-invalid peering/role-conflict peering/secret-shared peering/secret-frozen peering/version-invalid peering/status-missing peering/token-dead peering/secret-missing peering/token-malformed peering/token-own peering/rotation-unfinished peering/missing-in-consul peering/token-spent peering/secret-version-drift peering/version-ahead peering/terminated peering/never-connected peering/stream-down peering/stream-silent peering/ends-mismatch peering/ca-stale peering/secret-unlabelled peering/version-behind peering/tokens-differ peering/condition-stale peering/record-unmanaged ordering/set-abandoned ordering/repair-unfinished ordering/config-ahead ordering/config-behind ordering/config-refused ordering/file-missing ordering/reference-missing ordering/mount-pending ordering/restart-would-fail ordering/rollout-stuck ordering/rollout-stalled ordering/partition-held ordering/acl-init-omitted ordering/update-pending ordering/config-stale ordering/certificate-stale ordering/quorum-margin-missing ordering/volume-missing ordering/config-not-pushed ordering/field-immutable ordering/annotation-exported kubeadm/init-incomplete kubeadm/config-missing kubeadm/node-unlabelled kubeadm/binding-misdirected kubeadm/rbac-missing kubeadm/joins-unapproved kubeadm/cluster-info-private kubeadm/certs-unreadable kubeadm/admins-unbound kubeadm/kubelet-client-unbound kubeadm/cluster-info-missing kubeadm/cluster-info-stale kubeadm/endpoint-loopback kubeadm/signer-denied kubeadm/token-unsigned kubeadm/token-expired kubeadm/token-malformed kubeadm/token-permanent kubeadm/certs-permanent kubeadm/addon-incomplete kubeadm/addon-missing kubeadm/dns-address-wrong" -- "${cur}"))
                    return 0
                    ;;
                --ignore-file)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --observe)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --consul-token-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --consul-ca-file)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --output)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                -o)
                    COMPREPLY=($(compgen -W "text json yaml junit prometheus sarif github" -- "${cur}"))
                    return 0
                    ;;
                --fail-on)
                    COMPREPLY=($(compgen -W "info warning error" -- "${cur}"))
                    return 0
                    ;;
                --v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -v)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --kubeconfig)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --context)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --request-timeout)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-group)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-user-extra)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --as-uid)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cluster)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --user)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --server)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                -s)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --token)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --certificate-authority)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-certificate)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --client-key)
                    local oldifs
                    if [ -n "${IFS+x}" ]; then
                        oldifs="$IFS"
                    fi
                    IFS=$'\n'
                    COMPREPLY=($(compgen -f "${cur}"))
                    if [ -n "${oldifs+x}" ]; then
                        IFS="$oldifs"
                    fi
                    if [[ "${BASH_VERSINFO[0]}" -ge 4 ]]; then
                        compopt -o filenames
                    fi
                    return 0
                    ;;
                --tls-server-name)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --insecure-skip-tls-verify)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --username)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --password)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --match-server-version)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --warnings-as-errors)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                --kuberc)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --cache-dir)
                    COMPREPLY=($(compgen -f "${cur}"))
                    return 0
                    ;;
                --disable-compression)
                    COMPREPLY=($(compgen -W "true false" -- "${cur}"))
                    return 0
                    ;;
                *)
                    COMPREPLY=()
                    ;;
            esac
            COMPREPLY=( $(compgen -W "${opts}" -- "${cur}") )
            return 0
            ;;
    esac
}

if [[ "${BASH_VERSINFO[0]}" -eq 4 && "${BASH_VERSINFO[1]}" -ge 4 || "${BASH_VERSINFO[0]}" -gt 4 ]]; then
    complete -F _kubectl__aclctl -o nosort -o bashdefault -o default kubectl-aclctl
else
    complete -F _kubectl__aclctl -o bashdefault -o default kubectl-aclctl
fi
