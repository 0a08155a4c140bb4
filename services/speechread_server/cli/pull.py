"""speechread pull."""


def pull() -> None:
    """Download the model "english" now, so that its first use need not."""
    from speechread.pretrained import network

    path = network.pull()
    print(f'"english" is ready: {network.source()}, in {path}.')
