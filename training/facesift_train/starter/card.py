"""What the shipped starter's card says of it. Its accuracy is added when it is measured."""

from facesift.bundle import Card, screening_crop

STARTER_CARD = Card(
    name="starter",
    sha256="",
    crop=screening_crop(),
    description="MSWT on EfficientNet-B0, trained on open faces and forgeries made from them",
    trained_on=[
        "Face Research Lab London Set, DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.5047666.v5, CC BY 4.0",
        "Young Adult White Faces with Manipulated Versions, DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.4220517.v1, CC BY",
        "21 clips from github.com/intel-iot-devkit/sample-videos, Intel, CC BY 4.0",
        "ImageNet, through the backbone timm/efficientnet_b0.ra_in1k, Ross Wightman, Apache-2.0",
    ],
    terms="Apache-2.0. Keep the credits under trained_on with any copy.",
    limits="It has never seen a real deepfake, and it misses sharp face swaps. For a stronger "
    "model, train one on real forgeries and pass it as --model (docs/models.md).",
)
