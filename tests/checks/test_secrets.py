import pytest

from rayserve_infra.checks.secrets import looks_secret


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            (name, "hunter2")
            for name in ("PGPASSWORD", "DB_PWD", "REDIS_AUTH", "API_KEYS", "HF_TOKEN_2", "redisPassword")
        ),
        ("AWS_SECRET_ACCESS_KEY", "/K7Example/Key"),
        ("DB_PASSWORD", "$up3r"),
        ("WANDB_KEY", "0123456789abcdef0123"),
        ("DSN", "https://0123456789abcdef@example.com/1"),
        *(("", text) for text in ("--redis-password=x", "login --token x", "export PASSWORD=x", "curl -u a:x b")),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_form(name, value):
    assert looks_secret(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("MAX_TOKEN", "4096"), ("USE_TOKEN", "no"), ("image_token", "[IMG]"), ("HF_TOKEN", "${HF_TOKEN}")),
        *(("API_KEY", "/run/secrets/key"), ("SORT_KEY", "created_at"), ("key", "0123456789abcdef0123")),
        *(("", text) for text in ("--password=$PASSWORD", "git+ssh://git@example.com/a", "--max-tokens 5")),
    ],
)
def test_an_ordinary_value_is_not(name, value):
    assert not looks_secret(name, value)
